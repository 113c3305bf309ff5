"""Writes the graphs for a GPU. A part runs in float16 only if its values stay well within that range."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hearsee.engine.placement import Build
from hearsee.stt.whisper.checkpoint import Checkpoint
from hearsee.stt.whisper.gpu.decoder import GpuDecoderBuilder
from hearsee.stt.whisper.gpu.encoder import CrossBuilder, GpuEncoderBuilder
from hearsee.stt.whisper.gpu.model import ALIGNMENT_WEIGHTS
from hearsee.stt.whisper.layers import Builder, Plan, write_graphs
from hearsee.stt.whisper.parts import CROSS_CACHE, VOCABULARY, parts
from hearsee.stt.whisper.trial import Trial

_BUILDERS: dict[str, type[Builder]] = {
    "encoder": GpuEncoderBuilder,
    "cross": CrossBuilder,
    "decoder": GpuDecoderBuilder,
}
_LARGEST = float(np.finfo(np.float16).max) / 4  # other audio may reach further than the calibration's


def write_for_gpu(
    checkpoint: Checkpoint, folder: Path, plan: Plan, reference: Trial, build: Build
) -> dict[str, object]:
    names = parts(checkpoint.spec)
    wide = _overflowing(reference, names) if build.half else names
    # The decoder multiplies vectors, for which the runtime has a kernel only with int8 weights.
    int8 = {"int8": names, "auto": names[names.index(CROSS_CACHE) + 1 :]}.get(build.precision, [])
    plan = replace(plan, int8=frozenset(int8), half=frozenset(names).difference(wide))
    plan = replace(plan, fused=build.kernels != "plain kernels", fused_attention=build.kernels == "fused")
    write_graphs(_BUILDERS, checkpoint, folder, plan)
    keys, size = list(checkpoint.cross_projections())[::2], checkpoint.spec.head_size
    rows = [keys[layer].weight[head * size : (head + 1) * size] for layer, head in checkpoint.spec.alignment_heads]
    np.save(folder / ALIGNMENT_WEIGHTS, np.stack(rows))
    return {"kept_in_float32": wide}


def _overflowing(reference: Trial, names: list[str]) -> list[str]:
    """The parts that take in or compute large values."""
    found = []
    for before, part in zip([None, *names], names, strict=False):
        peaks = [] if part == VOCABULARY else [reference.peak(part)]  # logits stay far below the limit
        if part.endswith("encoder_attn"):
            peaks.append(reference.peak(CROSS_CACHE))
        if before not in (None, CROSS_CACHE):
            peaks.append(float(np.abs(reference.taps[str(before)]).max()))
        if not max(peaks) < _LARGEST:
            found.append(part)
    return found
