"""A method's compiled folder, and calls of its graph. On a warm start this imports none of the translator."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hearsee.engine.cache import compiled
from hearsee.engine.devices import CPU
from hearsee.engine.placement import Build, Place
from hearsee.engine.runtime import RUNTIME_VERSION, cpu_features
from hearsee.engine.session import Session
from hearsee.errors import DeviceError, HearseeError, InputError, cause
from hearsee.media.arrays import Array
from hearsee.programs.arguments import made_up, sizes_at
from hearsee.programs.source import Source
from hearsee.pte import sizes
from hearsee.pte.file import dtype_named
from hearsee.pte.signature import Signature

if TYPE_CHECKING:
    from hearsee.engine.gpu_session import GpuSession

GRAPH, ABOUT = "method.onnx", "about.json"
TRIAL_GROWTH = 37  # steps above its smallest size at which an axis is tried: odd, and quick on large models

_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class About:
    signature: Signature
    buffers: dict[str, tuple[str, list[int]]]  # the dtype and shape of each. An `.npy` file holds any initial values
    is_rounded: bool  # whether it quantises activations, so that a small error inside can grow to a step
    is_ranked: bool  # whether it picks or sorts by value, so that a small error can move whole rows
    large: list[sizes.Dim]  # bytes of the tensors that may outgrow a GPU's buffers
    is_rewritten: bool = False
    on_cpu: Sequence[str] = ()  # the nodes that a GPU must leave to the CPU

    def save(self, folder: Path) -> None:
        stored = vars(self) | {"signature": self.signature.to_json(), "large": list(map(sizes.to_json, self.large))}
        (folder / ABOUT).write_text(json.dumps(stored))

    @classmethod
    def read(cls, folder: Path) -> "About":
        stored = json.loads((folder / ABOUT).read_bytes())
        large = list(map(sizes.from_json, stored["large"]))
        return cls(**stored | {"signature": Signature.from_json(stored["signature"]), "large": large})


class Graph:
    """A loaded method."""

    def __init__(self, session: "Session | GpuSession", about: About, folder: Path) -> None:
        self.session, self.about, self._folder = session, about, folder

    def initial(self, name: str) -> Array:
        dtype, shape = self.about.buffers[name]
        stored = self._folder / f"{name}.npy"
        return np.load(stored).reshape(shape) if stored.exists() else np.zeros(shape, dtype)

    def run(self, arguments: Sequence[Any], buffers: Mapping[str, Array] = {}) -> dict[str, Array]:
        """All outputs of the graph, for arguments that have been checked."""
        tensors = {f"input{index}": one for index, one in enumerate(arguments) if isinstance(one, np.ndarray)}
        feeds = {
            name: one.astype(np.float32) if one.dtype.name.endswith("float16") else one for name, one in tensors.items()
        }
        feeds |= {name: buffers[name] if name in buffers else self.initial(name) for name in self.about.buffers}
        try:
            return self.session(**feeds)
        except HearseeError:
            raise
        except Exception as error:  # the runtime's exceptions share no base class
            raise InputError(cause(error).rpartition("Status Message: ")[2]) from error

    def results(self, outputs: Mapping[str, Array]) -> list[Any]:
        """What the method returns, from the outputs of its graph."""
        values = [(slot, outputs.get(f"output{index}")) for index, slot in enumerate(self.about.signature.outputs)]
        with np.errstate(over="ignore"):
            return [
                slot.value
                if one is None
                else one.item()
                if slot.shape is None
                else one.astype(dtype_named(slot.dtype), copy=False)
                for slot, one in values
            ]

    def trial(self) -> tuple[list[Any], dict[str, Array]] | None:
        """Made-up arguments with their outputs, if any give outputs that are worth comparing."""
        signature = self.about.signature
        for whole in (1, 0):
            arguments = made_up(signature, sizes_at(signature, 0.5, TRIAL_GROWTH), whole)
            try:
                outputs = self.run(arguments)
            except InputError:
                continue
            if all(np.isfinite(one).any() for one in outputs.values() if one.size):
                return arguments, outputs
        return None


def _difference(reference: Array, other: Array, is_lenient: bool) -> float:
    """The largest error, over the largest value. If lenient, the worst quarter of the values is left out."""
    if reference.shape != other.shape:
        return np.inf
    a, b = (np.asarray(one, np.float64).ravel() for one in (reference, other))
    with np.errstate(invalid="ignore"):
        errors = np.nan_to_num(
            np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.abs(a - b)), nan=np.inf, posinf=np.inf
        )
    worst = np.quantile(errors, 0.75, method="lower") if is_lenient and errors.size else errors.max(initial=0)
    return float(worst / max(np.abs(a[np.isfinite(a)]).max(initial=0), 1e-6))


def disagreement(reference: Mapping[str, Array], other: Mapping[str, Array], about: About) -> str:
    """How two runs of one method differ by more than the order of their sums explains, or nothing."""
    for name, expected in reference.items():
        if (error := _difference(expected, other[name], about.is_rounded or about.is_ranked)) > (
            6e-2 if about.is_rounded else 1e-3
        ):
            return (
                f"{name} is off by {error:.1%} of its largest value"
                if error < np.inf
                else f"{name} is not finite or has another shape"
            )
    return ""


class MethodFamily:
    """One method, in whichever build the engine asks for."""

    def __init__(self, source: Source, method: str, threads: int, notify: Callable[[str], None]) -> None:
        self._source, self._method, self._threads, self._notify = source, method, threads, notify

    def compile(self, build: Build) -> Path:
        source = self._source

        def fill(target: Path) -> None:
            self._notify(f"Compiling {self._method} (once)")
            from hearsee.programs.compiler import compile_method

            compile_method(source, self._method, target, build, self._threads)

        source.check_unchanged()
        options = {
            **asdict(build),
            "method": self._method,
            "runtime": RUNTIME_VERSION,
            "cpu": (CPU.name, cpu_features()),
        }
        files = [source.path, *source.data_paths]
        return compiled(source.bundle_name, files, _compiler(), {k: str(v) for k, v in options.items()}, fill)

    def load(self, place: Place) -> Graph:
        about = About.read(place.folder)
        if not place.device.is_gpu:
            return Graph(Session(place.folder / GRAPH, self._threads), about, place.folder)
        from hearsee.engine.gpu_session import GpuSession

        if fault := too_large(about, sizes_at(about.signature, 0.5, TRIAL_GROWTH)):
            raise DeviceError(f"{place.device}: {self._method} {fault}")
        return Graph(GpuSession(place.folder / GRAPH, place.device, on_cpu=about.on_cpu), about, place.folder)

    def probe(self, model: Graph, place: Place) -> str:
        self._notify("Checking the GPU against the CPU (once)")
        on_cpu = Graph(Session(place.folder / GRAPH, self._threads, pack=False), model.about, place.folder)
        if not (trial := on_cpu.trial()):
            return (
                f"{self._method} cannot be checked against the CPU, since it gives no finite result for made-up inputs"
            )
        fault = disagreement(trial[1], model.run(trial[0]), model.about)
        return fault and f"{self._method} differs from the CPU: {fault}"


def too_large(about: About, axes: Mapping[str, int]) -> str:
    """Past the limit, the GPU's kernels are wrong without a word."""
    from hearsee.engine.gpu import BUFFER_BYTES

    largest = max((sizes.evaluate(one, axes) for one in about.large), default=0)
    return (
        f"has a tensor of {largest / 2**20:,.0f} MiB, and a GPU takes {BUFFER_BYTES >> 20} at most"
        if largest > BUFFER_BYTES
        else ""
    )


@cache
def _compiler() -> list[Path]:
    """What decides the content of a compiled folder."""
    own = [_PACKAGE / f"programs/{name}.py" for name in ("compiler", "compiled", "arguments")]
    shared = [_PACKAGE / f"engine/{name}.py" for name in ("graph", "optimiser")]
    return [*sorted((_PACKAGE / "pte").rglob("*.py")), _PACKAGE / "pte/generated/layouts.json", *own, *shared]
