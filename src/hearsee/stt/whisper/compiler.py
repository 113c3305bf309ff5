"""Compiles a checkpoint into a folder of graphs. A part runs in int8 only if the model stays close to float32."""

import json
from pathlib import Path

from hearsee.engine.graph import Graph
from hearsee.stt.whisper.checkpoint import Checkpoint
from hearsee.stt.whisper.decoder import DecoderBuilder
from hearsee.stt.whisper.encoder import EncoderBuilder
from hearsee.stt.whisper.layers import CROSS_CACHE, VOCABULARY, Plan
from hearsee.stt.whisper.trial import Trial, trial_window
from hearsee.stt.whisper.vocabulary import Vocabulary

# Nats a token. OpenAI's checkpoints are under a third of this, at no measurable cost in word error rate.
_MOST_DIVERGENCE = 0.03
_NEGLIGIBLE_ERROR = 0.02


def compile_checkpoint(source: Path, target: Path, *, int8: bool, threads: int) -> None:
    checkpoint = Checkpoint(source)
    checkpoint.spec.save(target)
    Vocabulary.write(target, checkpoint.token_ids, checkpoint.spec.end)
    parts = _write_graphs(checkpoint, target, Plan())
    if int8:
        (target / "int8.json").write_text(json.dumps(_earn_int8(checkpoint, target, parts, threads), indent=2))
    for probe in target.glob("*.probe.onnx"):
        probe.unlink()


def _earn_int8(checkpoint: Checkpoint, target: Path, parts: list[str], threads: int) -> dict[str, object]:
    """Replace the float graphs in `target` by the first int8 build that passes, and report on it.

    Each failure sends the parts that added most error back to float: one, then two more, then four more.
    """
    window = trial_window(checkpoint.spec.mel_bins)
    reference = Trial.run(target, threads, window, parts)
    chosen, retreat = frozenset(parts), 1
    while True:
        _write_graphs(checkpoint, target, Plan(chosen, reference.taps))
        trial = Trial.run(target, threads, window, parts, reference.tokens)
        divergence = trial.divergence(reference)
        if divergence <= _MOST_DIVERGENCE or not chosen:
            return {"divergence": divergence, "kept_in_float": [part for part in parts if part not in chosen]}
        blame = _blame({part: trial.error(reference, part) for part in parts})
        chosen -= set(sorted(chosen, key=lambda part: (-blame[part], part))[:retreat])
        retreat *= 2


def _blame(errors: dict[str, float]) -> dict[str, float]:
    """For parts in the order that they run, the factor by which each raised the error that reached it."""
    blame, inherited = {}, 0.0
    for part, error in errors.items():
        if part.endswith("encoder_attn"):
            inherited = max(inherited, errors[CROSS_CACHE])
        blame[part] = error / (inherited + _NEGLIGIBLE_ERROR)
        inherited = 0.0 if part == CROSS_CACHE else error  # the decoder starts from exact embeddings
    return blame


def _write_graphs(checkpoint: Checkpoint, folder: Path, plan: Plan) -> list[str]:
    """Write both graphs, each also as a probe that gives its taps. Returns the parts in the order that they run."""
    parts = []
    for name, builder, last in (("encoder", EncoderBuilder, CROSS_CACHE), ("decoder", DecoderBuilder, VOCABULARY)):
        graph = Graph(folder / f"{name}.weights")
        outputs = builder(graph, checkpoint, plan).build()
        graph.save(folder / f"{name}.onnx", outputs)
        graph.save(folder / f"{name}.probe.onnx", outputs | graph.taps)
        parts += [*(tap for tap in graph.taps if tap.endswith(("attn", "mlp"))), last]
    return parts
