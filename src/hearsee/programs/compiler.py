"""Compiles a method: translate it, rewrite it, and keep the rewritten graph only if it agrees with the plain one."""

import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import onnx

from hearsee.engine.cores import usable_threads
from hearsee.engine.optimiser import optimise
from hearsee.engine.placement import Build
from hearsee.engine.session import Session
from hearsee.errors import HearseeError, ModelError
from hearsee.graphs.demands import fixed
from hearsee.graphs.faults import blaming
from hearsee.graphs.gpu_limits import outgrowing, unfit_for_gpu
from hearsee.graphs.rewrites import Target, rewritten
from hearsee.graphs.tensor import ordered
from hearsee.graphs.writer import write
from hearsee.programs.agreement import disagreement, trial_of
from hearsee.programs.compiled import GRAPH, About, Graph
from hearsee.programs.source import Source
from hearsee.pte.translation import Translation, translate

_CHOOSING = {"TopK", "ArgMax", "ArgMin", "Floor", "Ceil", "NonZero"}
_ROUNDING = {"QuantizeLinear", "Round"}
_MOST_ONNX_BYTES = 2e9  # of one file, as of any protocol buffer

Improver = Callable[[Translation, Path, Path], None]  # writes a better graph to the first path, with a scratch folder


def compile_method(source: Source, method: str, folder: Path, build: Build, threads: int) -> None:
    target: Target = "cpu" if not build.gpu else "gpu" if build.kernels == "fused" else "standard"

    def improve(aim: Target, translation: Translation, path: Path, scratch: Path) -> None:
        write(scratch / "draft.onnx", translation.inputs, rewritten(translation.outputs, aim))
        optimise(scratch / "draft.onnx", path, for_this_cpu=aim == "cpu")

    aims: list[Target] = [] if build.kernels == "plain kernels" else list(dict.fromkeys([target, "standard"]))
    _write_verified(source, method, folder, threads, [partial(improve, aim) for aim in aims])


def export_onnx(source: Source, method: str) -> bytes:
    """Standard ONNX, with its weights inside."""

    def improve(translation: Translation, path: Path, scratch: Path) -> None:
        write(path, translation.inputs, rewritten(translation.outputs, "standard"))

    with tempfile.TemporaryDirectory(prefix="hearsee-", ignore_cleanup_errors=True) as scratch:
        path = Path(scratch, GRAPH)
        _write_verified(source, method, path.parent, usable_threads(None), [improve])
        if path.with_suffix(".weights").stat().st_size >= _MOST_ONNX_BYTES:
            raise ModelError(f"{source.path}: {method} has over 2 GB of weights, more than one ONNX file can hold")
        return bytes(onnx.load(path).SerializeToString())


def _write_verified(source: Source, method: str, folder: Path, threads: int, improvers: list[Improver]) -> None:
    """The graph of the first improver that agrees with the plain one, or else that."""
    with source.opened() as file, tempfile.TemporaryDirectory(dir=folder) as scratch:
        translation, plain = translate(file, method), Path(scratch, GRAPH)
        about = prepared(translation, folder)
        write(plain, translation.inputs, translation.outputs)
        trial = trial_of(Graph(load_plain(plain, source, threads), about, folder))

        def agrees(improve: Improver) -> bool:
            with suppress(HearseeError), blaming(source.path):
                if trial:
                    improve(translation, folder / GRAPH, plain.parent)
                    found = Graph(Session(folder / GRAPH, threads), about, folder).run(trial[0])
                    return not disagreement(trial[1], found, about)
            return False

        kept = next(filter(agrees, improvers), None)
        for path in [] if kept else [plain, plain.with_suffix(".weights")]:
            shutil.move(path, folder / path.name)
        replace(about, is_rewritten=kept in improvers[:1], on_cpu=unfit_for_gpu(folder / GRAPH)).save(folder)
    source.check_unchanged()


def prepared(translation: Translation, folder: Path) -> About:
    """Writes the initial values of the buffers."""
    for buffer in translation.buffers:
        if buffer.initial is not None:
            np.save(folder / f"{buffer.name}.npy", np.ascontiguousarray(buffer.initial, buffer.before.dtype))
    buffers = {one.name: (one.before.dtype.name, list(map(fixed, one.before.shape))) for one in translation.buffers}
    sources = {name: ordered([one]) for name, one in translation.outputs.items()}
    rounded, chosen = (
        [name for name, its in sources.items() if kinds & {one.kind for one in its}] for kinds in (_ROUNDING, _CHOOSING)
    )
    picks = ((name, one) for name, its in sources.items() for one in its if one.kind == "TopK")
    ranked = {name: k for name, one in picks if isinstance(k := one.shape[one.attributes["axis"]], int)}
    return About(translation.signature, buffers, rounded, chosen, ranked, outgrowing(translation.outputs.values()))


def load_plain(path: Path, source: Source, threads: int) -> Session:
    try:
        return Session(path, threads, pack=False)
    except ModelError as error:
        reason = str(error).partition("cannot be loaded: ")[2]
        if lacking := re.search(r"Could not find an implementation for (\w+)", reason):
            raise ModelError(f"{source.path}: cannot be run: ONNX Runtime lacks {lacking[1]} for this dtype") from error
        raise ModelError(f"{source.path}: cannot be run: {reason.replace(str(path), 'its graph')}") from error
