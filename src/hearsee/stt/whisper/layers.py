"""What the builders of all Whisper graphs share: the plan of each part's precision, and the residual blocks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hearsee.engine import gpu_layers
from hearsee.engine.graph import Graph, Value
from hearsee.engine.linear import Linear
from hearsee.media.arrays import Floats
from hearsee.stt.whisper.checkpoint import Checkpoint, Norm
from hearsee.stt.whisper.model import graph_file

_EPSILON = 1e-5


@dataclass(frozen=True)
class Plan:
    """How each of the parts in `parts.py` is computed."""

    listener: Linear  # see `listener.py`
    int8: frozenset[str] = frozenset()
    half: frozenset[str] = frozenset()  # in float16, on a GPU
    fused: bool = False  # whether to use a GPU's fused kernels...
    fused_attention: bool = False  # ...and also that for attention among many positions
    peaks: bool = False  # whether to find out what would overflow float16
    samples: Mapping[str, Floats] = field(default_factory=dict)  # the float graph's taps, to smooth int8 on the CPU

    def floats(self, part: str) -> type[np.floating]:
        return np.float16 if part in self.half else np.float32


class Builder(ABC):
    def __init__(self, graph: Graph, checkpoint: Checkpoint, plan: Plan) -> None:
        self.graph, self.checkpoint, self.plan, self.spec = graph, checkpoint, plan, checkpoint.spec
        self._made: dict[object, Value] = {}

    @abstractmethod
    def build(self) -> dict[str, Value]:
        """Add the nodes, and give the outputs by name."""

    def _linear(self, x: Value, part: str, layer: Linear) -> Value:
        return gpu_layers.linear(self.graph, x, layer, int8=part in self.plan.int8)

    def _residual(self, x: Value, part: str, block: Callable[[Value, str], Value]) -> Value:
        x = self.graph.switch(x, self.plan.floats(part))
        return self._tap(part, self.graph.op("Add", x, block(x, part)))

    def _norm(self, x: Value, norm: Norm) -> Value:
        fused = self.plan.fused and gpu_layers.norm_of_sum(self.graph, x, norm.gain, norm.bias, _EPSILON)
        return fused or self.graph.op("LayerNormalization", x, norm.gain, norm.bias, epsilon=_EPSILON)

    def _normalised(self, x: Value, part: str, norm: Norm, layer: Linear) -> tuple[Value, Linear]:
        """Apply a part's norm, and give the layer that follows it."""
        return self._tap(f"{part}.normalised", self._norm(x, norm)), layer

    def _feed_forward(self, x: Value, part: str) -> Value:
        norm, widen, narrow = self.checkpoint.feed_forward(part)
        x, widen = self._normalised(x, part, norm, widen)
        x = self._linear(x, part, widen)
        x = gpu_layers.biased_gelu(self.graph, x) if self.plan.fused else self.graph.op("com.microsoft.Gelu", x)
        return self._after_gelu(self._watch(part, x), part, narrow)

    def _after_gelu(self, x: Value, part: str, layer: Linear) -> Value:
        return self._linear(x, part, layer)

    def _once(self, name: str, make: Callable[[], Value]) -> Value:
        """A value that all layers of one float type share."""
        key = name, self.graph.floats
        self._made[key] = self._made.get(key) or make()
        return self._made[key]

    def _tap(self, name: str, x: Value) -> Value:
        self.graph.taps[name] = x
        return x

    def _watch(self, part: str, x: Value) -> Value:
        """Tap only the largest magnitude of a wide tensor, and only for calibration."""
        if self.plan.peaks:
            self._tap(f"{part}.peak", self.graph.op("ReduceMax", self.graph.op("Abs", x)))
        return x


def write_graphs(builders: Mapping[str, type[Builder]], checkpoint: Checkpoint, folder: Path, plan: Plan) -> None:
    """Write each graph twice on the same weights: as it is, and with its taps as further outputs."""
    for name, builder in builders.items():
        graph = Graph(folder / f"{name}.weights")
        outputs = builder(graph, checkpoint, plan).build()
        graph.save(graph_file(folder, name, taps=False), outputs)
        graph.save(graph_file(folder, name, taps=True), outputs | graph.taps)
