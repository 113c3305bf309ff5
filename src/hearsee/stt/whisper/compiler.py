"""Compiles a checkpoint into a folder of graphs. A part runs in int8 only if the model stays close to float32."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hearsee.engine.graph import Graph
from hearsee.stt.whisper.checkpoint import Checkpoint
from hearsee.stt.whisper.decoder import DecoderBuilder
from hearsee.stt.whisper.encoder import EncoderBuilder
from hearsee.stt.whisper.layers import CROSS_CACHE, ENCODER_STATE, VOCABULARY, Plan
from hearsee.stt.whisper.listener import Example, always_speech, fit_listener
from hearsee.stt.whisper.model import Encoded, Whisper
from hearsee.stt.whisper.scenes import scenes
from hearsee.stt.whisper.spec import FRAMES_PER_POSITION
from hearsee.stt.whisper.trial import Trial, encode_unmerged, own_tokens
from hearsee.stt.whisper.vocabulary import Vocabulary
from hearsee.stt.windows import Window

# Nats a token. OpenAI's checkpoints are under a third of this, at no measurable cost in word error rate.
_MOST_DIVERGENCE = 0.01
_NEGLIGIBLE_ERROR = 0.02


def compile_checkpoint(source: Path, target: Path, *, int8: bool, threads: int) -> None:
    checkpoint = Checkpoint(source)
    checkpoint.spec.save(target)
    Vocabulary.write(target, checkpoint.token_ids, checkpoint.spec.end)
    parts = _write_graphs(checkpoint, target, Plan(always_speech(checkpoint.spec.width)))

    main, *rest = scenes(checkpoint.spec.mel_bins)
    model = Whisper(target, threads, probe=True, pack=False)  # left mapped, to spare gigabytes

    def example(scene: Window, encoded: Encoded) -> Example:
        labels = scene.speech[::FRAMES_PER_POSITION]
        return encoded[ENCODER_STATE][: len(labels)].copy(), labels

    held_out, *others = (example(scene, encode_unmerged(model, scene)) for scene in rest)
    encoded = encode_unmerged(model, main)
    plan = Plan(fit_listener([example(main, encoded), *others], held_out))
    report: dict[str, object] = {"listener": bool(plan.listener.weight.any())}
    if int8:
        tokens = own_tokens(model, main, encoded)
        reference = Trial.run(model, encoded, tokens, parts)
    del model  # its weights are about to be overwritten

    def attempt(chosen: frozenset[str]) -> Trial:
        _write_graphs(checkpoint, target, replace(plan, int8=chosen, samples=reference.taps))
        model = Whisper(target, threads, probe=True)
        return Trial.run(model, encode_unmerged(model, main), tokens, parts)

    if int8:
        report |= _earn_int8(attempt, reference, parts)
    else:
        _write_graphs(checkpoint, target, plan)
    (target / "report.json").write_text(json.dumps(report, indent=2))
    for probe in target.glob("*.probe.onnx"):
        probe.unlink()


def _earn_int8(attempt: Callable[[frozenset[str]], Trial], reference: Trial, parts: list[str]) -> dict[str, object]:
    """Build with fewer and fewer parts in int8 until a build passes, and report on it.

    Each failure sends the parts that added most error back to float: one, then two more, then four more.
    """
    chosen, retreat = frozenset(parts), 1
    while True:
        trial = attempt(chosen)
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
        parts += [*(tap for tap in graph.taps if tap.endswith(("stem", "attn", "mlp"))), last]
    return parts
