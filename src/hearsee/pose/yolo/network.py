"""Calls the graphs of a compiled folder: from a canvas to everyone whose score passes, before repeats are dropped."""

import itertools
import math
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hearsee.engine.runtime import numpy_dtype
from hearsee.engine.session import Session
from hearsee.media.arrays import Array, Floats, Ints, Pixels
from hearsee.pose.results import People
from hearsee.pose.yolo.about import About

if TYPE_CHECKING:
    from hearsee.engine.gpu_session import GpuSession

TRUNK, WHOLE, UNTOUCHED = "trunk.onnx", "whole.onnx", "untouched.onnx"

_MOST_SPARSE = 0.2  # of the cells; past it their neighbours are most of the image, and gathering costs more

Rows = Callable[[Ints], Floats]  # the head's rows at cells in rising order


def branches_file(level: int, *, sparse: bool) -> str:
    return f"{'sparse' if sparse else 'dense'}{level}.onnx"


class Network:
    """Several threads may call it at once."""

    def __init__(self, about: About) -> None:
        self.about = about

    def logits(self, canvas: Pixels) -> tuple[Floats, Rows]:
        """(cells, classes) for a (3, height, width) canvas, and a way to get the rest."""
        raise NotImplementedError

    def tensors(self, canvas: Pixels) -> dict[str, Array]:
        logits, rows = self.logits(canvas)
        return {"logits": logits, "rows": rows(np.arange(len(logits)))}

    def __call__(self, canvas: Pixels, threshold: float, most: int) -> People:
        logits, rows = self.logits(canvas)
        best = logits.max(1) if logits.shape[1] > 1 else logits[:, 0]
        cells = np.flatnonzero(best > _logit(threshold))
        if self.about.is_nms_free and len(cells) > most:  # each cell is a person, so the rest would be dropped
            cells = np.sort(cells[np.argpartition(-best[cells], most)[:most]])
        return self.about.from_cells(cells, logits[cells], rows(cells), *canvas.shape[1:])


def _logit(score: float) -> float:
    return -math.inf if score <= 0 else math.inf if score >= 1 else math.log(score / (1 - score))


class StagedNetwork(Network):
    """On the CPU: the scores first, and then boxes and keypoints only where they are needed."""

    def __init__(self, folder: Path, about: About, threads: int) -> None:
        super().__init__(about)
        self._trunk = Session(folder / TRUNK, threads, plan=True)

        @cache
        def branches(level: int, sparse: bool) -> tuple[Session, list[str]]:
            # Waking more threads would take longer than a few cells do.
            session = Session(folder / branches_file(level, sparse=sparse), 1 if sparse else threads)
            return session, [one.name for one in session.runtime.get_inputs() if one.name != "cells"]

        self._branches = branches

    def logits(self, canvas: Pixels) -> tuple[Floats, Rows]:
        assert self.about.head
        outputs, starts = self._trunk(canvas=canvas[None]), self.about.head.starts(*canvas.shape[1:])

        def rows(cells: Ints) -> Floats:
            found = [np.zeros((0, self.about.row_width), np.float32)]
            for level, (first, last) in enumerate(itertools.pairwise(cells.searchsorted(starts).tolist())):
                if first < last:
                    is_sparse = bool(last - first <= _MOST_SPARSE * (starts[level + 1] - starts[level]))
                    session, features = self._branches(level, is_sparse)
                    own = cells[first:last] - starts[level]
                    found.append(session(cells=own, **{name: outputs[name] for name in features})["rows"])
            return np.concatenate(found)

        return outputs["logits"], rows


class UntouchedNetwork(Network):
    """The file's own graph, which takes only the size that it was exported at."""

    def __init__(self, session: "Session | GpuSession", about: About) -> None:
        super().__init__(about)
        self._session, self._input = session, session.runtime.get_inputs()[0]

    def tensors(self, canvas: Pixels) -> dict[str, Array]:
        return self._session(**{self._input.name: self.about.as_input(canvas).astype(numpy_dtype(self._input.type))})

    def __call__(self, canvas: Pixels, threshold: float, most: int) -> People:
        people = self.about.from_outputs(list(self.tensors(canvas).values()))
        return people[people.scores > threshold]
