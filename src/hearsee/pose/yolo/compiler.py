"""Compiles a pose network: rewrite it, and keep the result only if it agrees with the untouched graph."""

import itertools
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from hearsee.engine.optimiser import optimise
from hearsee.engine.placement import Build
from hearsee.engine.session import Session, running
from hearsee.errors import HearseeError, ModelError
from hearsee.graphs import sizes
from hearsee.graphs.demands import fixed, noting
from hearsee.graphs.faults import blaming
from hearsee.graphs.gpu_limits import outgrowing, unfit_for_gpu
from hearsee.graphs.rewrites import Target, rewritten
from hearsee.graphs.rewrites.halves import in_float16
from hearsee.graphs.rewrites.int8 import Quantiser
from hearsee.graphs.rewrites.walk import Outputs
from hearsee.graphs.writer import write
from hearsee.media.arrays import Array, Pixels
from hearsee.pose.results import People
from hearsee.pose.yolo.about import About, Head
from hearsee.pose.yolo.agreement import gap_between, trial_canvas
from hearsee.pose.yolo.calibration import Calibration
from hearsee.pose.yolo.graphs import Graphs, Level, inputs_of, possible_heads
from hearsee.pose.yolo.network import (
    TRUNK,
    UNTOUCHED,
    WHOLE,
    Network,
    StagedNetwork,
    UntouchedNetwork,
    branches_file,
)
from hearsee.pose.yolo.original import Original, read_original
from hearsee.pose.yolo.sources import NetworkFile

_KEYPOINT_RULES = ((2, 0), (1, 0.5))  # the gain and shift of YOLOv8 and YOLO11, and those of YOLO26


def compile_network(
    file: NetworkFile, size: int | None, folder: Path, build: Build, calibration: Calibration | None, threads: int
) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as name:
        scratch = Path(name)
        original = read_original(file, size, scratch)
        canvas = trial_canvas(*original.about.exported[1:])
        reference = run_untouched(file, scratch, original.about, canvas, threads)
        builder, found = _Builder(original, folder, scratch, build, threads), None
        with suppress(HearseeError), blaming(file.path):
            found = next(
                filter(None, (builder.verified(one, canvas, reference) for one in possible_heads(original))), None
            )
        if found and calibration:
            builder.quantise(*found, calibration, size)
        elif calibration:
            raise ModelError(
                f"{file.path}: int8 needs a float model whose layers hearsee knows; leave precision at auto"
            )
        about = found[1] if found else original.about
        if not found:
            for path in [path for path in folder.iterdir() if path.is_file()]:
                path.unlink()
            for path in scratch.glob(f"{Path(UNTOUCHED).stem}.*"):
                path.rename(folder / path.name)
        if build.gpu:
            large = outgrowing(found[0].whole().values() if found else original.outputs)
            on_cpu = unfit_for_gpu(folder / (WHOLE if found else UNTOUCHED))
            about = replace(about, on_cpu=on_cpu, large=list(map(sizes.to_json, large)))
        about.save(folder)


def run_untouched(file: NetworkFile, folder: Path, about: About, canvas: Pixels, threads: int) -> People:
    with running(file.path):
        return UntouchedNetwork(Session(folder / UNTOUCHED, threads, pack=False), about)(canvas, -1, 0)


class _Builder:
    def __init__(self, original: Original, folder: Path, scratch: Path, build: Build, threads: int) -> None:
        self._original, self._folder, self._scratch = original, folder, scratch
        self._build, self._threads = build, threads

    @noting()
    def verified(self, levels: Sequence[Level], canvas: Pixels, reference: People) -> tuple[Graphs, About] | None:
        """Writes the graphs for this head, and describes them if they find what the untouched graph does."""
        head = Head([one.stride for one in levels], fixed(levels[0].box.shape[1]) // 4, 0, 0)
        about = replace(self._original.about, head=head)
        graphs = Graphs(self._original, levels, np.float32 if self._build.gpu else np.uint8)
        outputs = self._for_gpu(graphs, canvas) if self._build.gpu else self._for_cpu(graphs, about, canvas)
        logits, rows = outputs["logits"], outputs["rows"]
        for gain, shift in _KEYPOINT_RULES:
            about = replace(about, head=replace(head, gain=gain, shift=shift))
            found = about.from_cells(np.arange(len(logits)), logits, rows, *canvas.shape[1:])
            if gap_between(reference, found).is_within(max(canvas.shape)):
                if self._build.half:
                    self._write(WHOLE, in_float16(rewritten(graphs.whole(), self._gpu_target)), None)
                return graphs, about
        return None

    @noting()
    def quantise(self, graphs: Graphs, about: About, calibration: Calibration, size: int | None) -> None:
        """The trunk. The branches cost next to nothing and place the keypoints, so they stay in float."""
        quantiser = Quantiser(graphs.trunk())
        write(path := self._scratch / "probes.onnx", inputs_of(probes := quantiser.probes), probes)
        session, limit = Session(path, self._threads), about.limit(size)
        canvases = calibration.canvases(lambda one: about.letterbox(one.size, limit).filled(one), self._threads)
        self._write(TRUNK, quantiser.quantised([session(canvas=one[None]) for one in canvases]), self._scratch / TRUNK)

    @property
    def _gpu_target(self) -> Target:
        return "standard" if self._build.kernels == "plain kernels" else "gpu"

    def _for_gpu(self, graphs: Graphs, canvas: Pixels) -> dict[str, Array]:
        self._write(WHOLE, rewritten(graphs.whole(), self._gpu_target), None)
        with running(self._folder):
            return Session(self._folder / WHOLE, self._threads, pack=False)(canvas=canvas[None].astype(np.float32))

    def _for_cpu(self, graphs: Graphs, about: About, canvas: Pixels) -> dict[str, Array]:
        assert about.head
        stages = {TRUNK: graphs.trunk()}
        for level, sparse in itertools.product(range(len(about.head.strides)), (True, False)):
            stages[branches_file(level, sparse=sparse)] = graphs.branches(level, sparse=sparse)
        for name, outputs in stages.items():
            self._write(name, rewritten(outputs, "cpu"), self._scratch / name)
        with running(self._folder):
            _check_sparse(network := StagedNetwork(self._folder, about, self._threads), about.head.strides[-1])
            return network.tensors(canvas)

    def _write(self, name: str, outputs: Outputs, draft: Path | None) -> None:
        """With a `draft`, the runtime's optimiser then suits the graph to this CPU."""
        write(draft or self._folder / name, inputs_of(outputs), outputs)
        if draft:
            optimise(draft, self._folder / name, for_this_cpu=True)


def _check_sparse(network: Network, step: int) -> None:
    """A few cells must get the same rows as when all are computed, on a canvas that is not square."""
    logits, rows = network.logits(trial_canvas(4 * step, 7 * step))
    every, few = rows(np.arange(len(logits))), np.unique([*range(0, len(logits), 13), len(logits) - 1])
    if not np.abs(rows(few) - every[few]).max() <= 1e-3 * np.abs(every).max():
        raise ValueError("its sparse and dense branches differ")
