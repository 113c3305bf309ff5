"""Compiles Supertonic: rewrite each network, and keep the result only if it agrees with the untouched one."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from hearsee.engine.optimiser import optimise
from hearsee.engine.placement import Build
from hearsee.engine.session import Session, running
from hearsee.errors import HearseeError, ModelError, cause
from hearsee.graphs import movement as move
from hearsee.graphs.demands import fixed, noting
from hearsee.graphs.faults import blaming
from hearsee.graphs.gpu_limits import unfit_for_gpu
from hearsee.graphs.hoisting import hoisted
from hearsee.graphs.rewrites import Target, fusions, layout, products, repeats, rewritten
from hearsee.graphs.rewrites.walk import Outputs, rewrite
from hearsee.graphs.sizes import Dim, Size, bounds
from hearsee.graphs.tensor import FLOAT, LONG
from hearsee.graphs.writer import write
from hearsee.media.arrays import Array, Floats, Ints
from hearsee.tts.supertonic.about import INDEXER, PREPARE, QUANTISED, About
from hearsee.tts.supertonic.parts import Part, masks_of, read_part
from hearsee.tts.supertonic.sources import PARTS, Files

_ESTIMATOR = "vector_estimator"
_TRIALS = ((11, 5), (61, 47))  # ids and frames. Exporters take other paths for a few positions than for many
_TOLERANCE, _INT8_TOLERANCE = 1e-3, 0.25  # relative errors; the second only tells a broken graph from a rounded one
_USUAL = {"ae": {"sample_rate": 44_100}, "ttl": {"latent_dim": 24, "chunk_compress_factor": 6}}  # a bundle says neither


def compile_supertonic(files: Files, folder: Path, build: Build, int8: bool, threads: int) -> None:
    rate, channels = _settings(files.settings)
    np.save(folder / INDEXER, indexer := _indexer(files.indexer))
    shapes, names, kinds = {}, {}, {}
    for name in PARTS:  # one at a time, so that only one's weights are in memory
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            part = read_part(name, files.networks[name], files.name, channels, Path(scratch))
            compiler = _Compiler(name, part, files.networks[name], folder, Path(scratch), build, threads)
            kinds[name] = compiler.compile(int8 and name in QUANTISED, int(indexer.max()))
            shapes[name], names[name] = [one.shape for one in part.inputs], part.names
    (latent, text, style, *_), [vocoded] = shapes[_ESTIMATOR], shapes["vocoder"]
    graphs = [one for one in (*PARTS, PREPARE) if (folder / f"{one}.onnx").exists()]
    About(
        rate,
        compiler.frame_samples,
        fixed(latent[1]),
        _common([text[2], shapes["duration_predictor"][0][1], shapes["text_encoder"][0][1]]),
        _common([latent[2], vocoded[2]]),
        {"style_ttl": list(map(fixed, style)), "style_dp": list(map(fixed, shapes["duration_predictor"][1]))},
        names,
        {one: unfit_for_gpu(folder / f"{one}.onnx") if build.gpu else [] for one in graphs},
        [name for name, kind in kinds.items() if kind != "untouched"],
        [name for name, kind in kinds.items() if kind == "int8"],
        compiler.is_causal,
    ).save(folder)


class _Compiler:
    def __init__(
        self, name: str, part: Part, source: Path, folder: Path, scratch: Path, build: Build, threads: int
    ) -> None:
        self._name, self._part, self._source, self._folder, self._scratch = name, part, source, folder, scratch
        self._build, self._threads = build, threads
        self.frame_samples, self.is_causal = 0, False  # of the vocoder

    def compile(self, int8: bool, last_id: int) -> str:
        """Gives what was kept: int8, float32 or untouched."""
        trials = [self._made_up(*sizes, last_id) for sizes in _TRIALS]
        with running(self._source):
            untouched = Session(self._part.untouched, self._threads, pack=False)
            expected = [self._result(untouched(**one), one) for one in trials]
            if self._name == "vocoder":
                self._measure_vocoder(untouched, trials[-1], expected[-1])
        del untouched
        with suppress(HearseeError), blaming(self._source), noting():
            outputs = self._rewritten() if self._build.kernels != "plain kernels" else {}
            if outputs and self._error(outputs, trials, expected) <= _TOLERANCE:
                if not int8:
                    return "float32"
                with suppress(HearseeError), blaming(self._source):
                    if self._error(rewrite(outputs, [products.in_int8]), trials, expected) <= _INT8_TOLERANCE:
                        return "int8"
                self._error(outputs, trials, expected)  # the int8 graphs were written over these
                return "float32"
        for path in self._folder.glob(f"{PREPARE}.*") if self._name == _ESTIMATOR else ():
            path.unlink()
        optimise(self._part.untouched, self._folder / f"{self._name}.onnx", for_this_cpu=not self._build.gpu)
        return "untouched"

    def _rewritten(self) -> Outputs:
        if not self._part.output:
            return {}
        masks = {one: move.full(one.shape, 1, FLOAT) for one in masks_of(self._name, self._part)}
        outputs = rewrite({"result": self._part.output}, [*repeats.RULES, *layout.RULES, *fusions.STANDARD], masks)
        target: Target = "cpu" if not self._build.gpu else "gpu" if self._build.kernels == "fused" else "standard"
        outputs = rewritten(rewrite(outputs, products.RULES), target)
        return rewrite(rewrite(outputs, [*layout.RULES, *products.RULES]), layout.LAST)

    def _error(self, outputs: Outputs, trials: Sequence[Mapping[str, Array]], expected: Sequence[Floats]) -> float:
        """Writes the graphs, and gives their largest relative error."""
        inputs, graphs = self._part.inputs, {}
        if self._name == _ESTIMATOR:  # all that does not depend on the latent or the step is done once
            before, handed, outputs = hoisted(outputs, [inputs[0], inputs[5]])
            graphs[PREPARE], inputs = (inputs, before), [*inputs, *handed]
        graphs[self._name] = inputs, outputs
        results = [dict(one) for one in trials]
        for name, (its_inputs, its_outputs) in graphs.items():
            write(draft := self._scratch / "draft.onnx", its_inputs, its_outputs)
            optimise(draft, path := self._folder / f"{name}.onnx", for_this_cpu=not self._build.gpu)
            with running(self._source):
                session = Session(path, self._threads, pack=False)
                results = [one | session(**one) for one in results]
            del session
        found = [self._result({"result": one["result"]}, one) for one in results]
        return max(
            np.inf if a.shape != b.shape else np.nan_to_num(_relative(a, b), nan=np.inf)
            for a, b in zip(found, expected, strict=True)
        )

    def _result(self, outputs: Mapping[str, Array], inputs: Mapping[str, Array]) -> Floats:
        """The estimator adds a small step to its input, and only the step shows a fault."""
        result: Floats = next(iter(outputs.values()))
        return result - inputs[self._part.names[0]] if self._name == _ESTIMATOR else result

    def _made_up(self, ids: int, frames: int, last_id: int) -> dict[str, Array]:
        random, masks, inputs = np.random.default_rng(ids), masks_of(self._name, self._part), {}
        latent = self._part.inputs[0].shape[-1] if self._name in QUANTISED else None
        for number, one in enumerate(self._part.inputs):
            shape = [int(np.clip(frames if dim == latent else ids, *bounds(dim))) for dim in one.shape]
            values = random.integers(0, last_id + 1, shape) if one.dtype == LONG else random.normal(0, 0.5, shape)
            inputs[one.attributes["name"]] = np.asarray(
                np.ones(shape) if one in masks else values if shape != [1] else [number - 3], one.dtype
            )
        return inputs

    def _measure_vocoder(self, session: Session, inputs: Mapping[str, Array], samples: Floats) -> None:
        [(name, latent)] = inputs.items()
        self.frame_samples = samples.shape[1] // latent.shape[2]
        frames = int(max(bounds(self._part.inputs[0].shape[2])[0], 6))
        start = self._result(session(**{name: np.ascontiguousarray(latent[..., :frames])}), inputs)
        self.is_causal = bool(_relative(start, samples[:, : start.shape[1]]) <= _TOLERANCE)


def _relative(found: Floats, expected: Floats) -> float:
    return float(np.linalg.norm(found - expected) / np.linalg.norm(expected))


def _common(dims: Sequence[Dim]) -> list[int]:
    """The sizes that all allow."""
    lows, highs = zip(*map(bounds, dims), strict=True)
    if not all(isinstance(one, Size) for one in dims):
        raise ModelError("this bundle was exported for one length of text or speech, and hearsee needs dynamic ones")
    return [int(max(lows)), int(min(highs))]


def _json(path: Path) -> object:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise ModelError(f"{path}: is not valid JSON: {cause(error)}") from error


def _settings(path: Path | None) -> tuple[int, int]:
    """The sample rate, and the latent's channels."""
    match _json(path) if path else _USUAL:
        case {
            "ae": {"sample_rate": int(rate)},
            "ttl": {"latent_dim": int(width), "chunk_compress_factor": int(factor)},
        } if 8000 <= rate <= 192_000 and 0 < width * factor <= 1 << 14:
            return rate, width * factor
    raise ModelError(f"{path}: needs whole numbers for ae.sample_rate, ttl.latent_dim and ttl.chunk_compress_factor")


def _indexer(path: Path) -> Ints:
    content = _json(path)
    if not (
        isinstance(content, list)
        and len(content) > 127
        and all(type(one) is int and -1 <= one < 1 << 24 for one in content)
    ):
        raise ModelError(f"{path}: should be a list with an id, or -1, for each character")
    return np.array(content, np.int64)
