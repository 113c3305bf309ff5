"""Looks inside a method, at the results of the file's own operators."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from hearsee.engine.cores import usable_threads
from hearsee.engine.devices import CPU, Device
from hearsee.engine.trace import Trace
from hearsee.graphs.gpu_limits import unfit_for_gpu
from hearsee.graphs.layers import reduce
from hearsee.graphs.tensor import Tensor, apply, compare, where
from hearsee.graphs.writer import write
from hearsee.programs.compiled import GRAPH, Graph
from hearsee.programs.compiler import load_plain, prepared
from hearsee.programs.source import Source
from hearsee.pte.frame import Step
from hearsee.pte.translation import translate

_LARGEST_HALF = float(np.finfo(np.float16).max)
_MASKED = -1e8  # attention masks hold values below this on purpose
_POWERS = {"LayerNormalization": (2, "squares"), "Gelu": (3, "cubes")}  # that these take of their inputs


def traced(source: Source, method: str, arguments: Sequence[Any], device: Device) -> Trace:
    def tap(step: Step) -> dict[str, Tensor]:
        return {"": step.result}

    with _tapped(source, method, tap, device) as graph:
        return Trace(graph.run(arguments) if graph else {}, source.path)


def overflow_risks(source: Source, method: str, calls: Sequence[Sequence[Any]]) -> list[str]:
    """The first of each kind of operator whose values would not fit the float16 that the file computes it in."""

    def tap(step: Step) -> dict[str, Tensor]:
        if not step.is_half or 0 in step.result.shape:
            return {}
        peaks = {"|1|gives": _peak(step.result)}
        if power := _POWERS.get(step.result.kind):
            peaks[f"|{power[0]}|{power[1]}"] = _peak(step.result[0])
        return peaks

    risks: dict[str, str] = {}
    with _tapped(source, method, tap, CPU) as graph:
        for name, peak in (pair for one in calls if graph for pair in graph.run(one).items()):
            label, power, verb = name.split("|")
            number, _, operator = label.partition(" ")
            if float(peak) > (limit := _LARGEST_HALF ** (1 / int(power))):
                risk = f"operator {int(number)} ({operator}) {verb} values up to {peak:,.0f}"
                risks.setdefault(operator + verb, f"{risk}, and float16 allows {limit:,.0f}")
    return list(risks.values())


def _peak(x: Tensor) -> Tensor:
    return reduce("Max", apply("Abs", where(compare("Greater", x, _MASKED), x, 0)), None, False)


@contextmanager
def _tapped(
    source: Source, method: str, tap: Callable[[Step], dict[str, Tensor]], device: Device
) -> Iterator[Graph | None]:
    """The plain graph, with what `tap` makes of each step as its outputs, if that is anything."""
    with tempfile.TemporaryDirectory(prefix="hearsee-", ignore_cleanup_errors=True) as scratch:
        path = Path(scratch, GRAPH)
        with source.opened() as file:
            translation = translate(file, method)
            steps = enumerate(translation.steps)
            outputs = {
                f"{number:04} {step.operator}{end}": one for number, step in steps for end, one in tap(step).items()
            }
            about = prepared(translation, path.parent)
            if outputs:
                write(path, translation.inputs, outputs)
        if outputs and device.is_gpu:
            from hearsee.engine.gpu_session import GpuSession

            yield Graph(GpuSession(path, device, on_cpu=unfit_for_gpu(path)), about, path.parent)
        else:
            yield Graph(load_plain(path, source, usable_threads(None)), about, path.parent) if outputs else None
