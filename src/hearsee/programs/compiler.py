"""Compiles a method: translate it, rewrite it, and keep the rewritten graph only if it agrees with the plain one."""

import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from hearsee.engine.gpu import BUFFER_BYTES
from hearsee.engine.optimiser import optimise
from hearsee.engine.placement import Build
from hearsee.engine.session import Session
from hearsee.errors import HearseeError, ModelError
from hearsee.programs.compiled import GRAPH, About, Graph, disagreement
from hearsee.programs.source import Source
from hearsee.pte.demands import is_of_axes
from hearsee.pte.rewrites import Target, rewritten
from hearsee.pte.sizes import bounds, product
from hearsee.pte.tensor import Tensor, ordered
from hearsee.pte.translation import Translation, translate
from hearsee.pte.writer import write

_RANKING = {"TopK", "ArgMax", "ArgMin", "Floor", "Ceil", "NonZero"}
_ROUNDING = {"QuantizeLinear", "Round"}


def compile_method(source: Source, method: str, folder: Path, build: Build, threads: int) -> None:
    target: Target = "cpu" if not build.gpu else "gpu" if build.kernels == "fused" else "standard"
    with source.opened() as file, tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        translation = translate(file, method)
        about = prepared(translation, folder)
        plain = Path(scratch, GRAPH)
        write(plain, translation.inputs, translation.outputs)
        trial = Graph(load_plain(plain, source, threads), about, folder).trial()
        if trial and build.kernels != "plain kernels":
            try:
                outputs = rewritten(translation, target)
                write(draft := Path(scratch, "draft.onnx"), translation.inputs, outputs)
                optimise(draft, folder / GRAPH, for_this_cpu=not build.gpu)
                found = Graph(Session(folder / GRAPH, threads), about, folder).run(trial[0])
            except HearseeError:
                pass
            else:
                if not disagreement(trial[1], found, about):
                    about = replace(about, is_rewritten=True)
        for path in [] if about.is_rewritten else [plain, plain.with_suffix(".weights")]:
            shutil.move(path, folder / path.name)
        about.save(folder)
    source.check_unchanged()


def prepared(translation: Translation, folder: Path) -> About:
    """Writes the initial values of the buffers."""
    for buffer in translation.buffers:
        if buffer.initial is not None:
            np.save(folder / f"{buffer.name}.npy", np.ascontiguousarray(buffer.initial, buffer.before.dtype))
    buffers = {one.name: (one.before.dtype.name, list(map(int, one.before.shape))) for one in translation.buffers}  # type: ignore[arg-type]
    tensors = ordered(translation.outputs.values())
    kinds = {one.kind for one in tensors}
    totals = dict.fromkeys(product(one.shape) * one.dtype.itemsize for one in tensors)
    large = [one for one in totals if is_of_axes(one) and bounds(one)[1] > BUFFER_BYTES]
    return About(translation.signature, buffers, bool(kinds & _ROUNDING), bool(kinds & _RANKING), large)


def load_plain(path: Path, source: Source, threads: int) -> Session:
    try:
        return Session(path, threads, pack=False)
    except ModelError as error:
        reason = str(error).partition("cannot be loaded: ")[2]
        if lacking := re.search(r"Could not find an implementation for (\w+)", reason):
            raise ModelError(f"{source.path}: cannot be run: ONNX Runtime lacks {lacking[1]} for this dtype") from error
        raise ModelError(f"{source.path}: cannot be run: {reason.replace(str(path), 'its graph')}") from error


def export_onnx(source: Source, method: str) -> bytes:
    """Standard ONNX, with its weights inside."""
    import onnx

    with source.opened() as file, tempfile.TemporaryDirectory() as scratch:
        translation = translate(file, method)
        outputs: Mapping[str, Tensor] = rewritten(translation, "standard")
        write(path := Path(scratch, GRAPH), translation.inputs, outputs)
        if path.with_suffix(".weights").stat().st_size >= 2e9:
            raise ModelError(f"{source.path}: {method} has over 2 GB of weights, more than one ONNX file can hold")
        return onnx.load(path).SerializeToString()
