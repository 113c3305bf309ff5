"""Writes the graphs for the CPU. A part runs in int8 only if the model stays close to float32."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hearsee.stt.whisper.checkpoint import Checkpoint
from hearsee.stt.whisper.cpu.decoder import CpuDecoderBuilder
from hearsee.stt.whisper.cpu.encoder import CpuEncoderBuilder
from hearsee.stt.whisper.cpu.model import CpuWhisper
from hearsee.stt.whisper.layers import Builder, Plan, write_graphs
from hearsee.stt.whisper.model import Whisper
from hearsee.stt.whisper.parts import CROSS_CACHE, parts
from hearsee.stt.whisper.trial import Trial

CPU_BUILDERS: dict[str, type[Builder]] = {"encoder": CpuEncoderBuilder, "decoder": CpuDecoderBuilder}

# Nats a token. OpenAI's checkpoints are under a third of this, at no measurable cost in word error rate.
_MOST_DIVERGENCE = 0.01
_NEGLIGIBLE_ERROR = 0.02


def write_int8(
    checkpoint: Checkpoint, folder: Path, plan: Plan, reference: Trial, rerun: Callable[[Whisper], Trial], threads: int
) -> dict[str, object]:
    """`rerun` gives another model the work that gave `reference`."""

    def attempt(chosen: frozenset[str]) -> Trial:
        write_graphs(CPU_BUILDERS, checkpoint, folder, replace(plan, int8=chosen, samples=reference.taps))
        return rerun(CpuWhisper(folder, threads, taps=True))

    return _earn_int8(attempt, reference, parts(checkpoint.spec))


def _earn_int8(attempt: Callable[[frozenset[str]], Trial], reference: Trial, names: list[str]) -> dict[str, object]:
    """Build with fewer and fewer parts in int8 until a build passes, and report on it.

    Each failure sends the parts that added most error back to float: one, then two more, then four more.
    """
    chosen, retreat = frozenset(names), 1
    while True:
        trial = attempt(chosen)
        divergence = trial.divergence(reference)
        if divergence <= _MOST_DIVERGENCE or not chosen:
            return {"divergence": divergence, "kept_in_float": [part for part in names if part not in chosen]}
        blame = _blame({part: trial.error(reference, part) for part in names})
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
