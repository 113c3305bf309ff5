"""Times the kernels of a profiled job, by making its sampled calls again afterwards.

So the job itself runs at its usual speed and in its usual memory, however long it is. On the CPU the runtime times each
node. The WebGPU plug-in reports no GPU times, so there each distinct node is run alone and timed.
"""

import json
import tempfile
import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from hearsee.engine.devices import CPU
from hearsee.engine.gpu_session import GpuSession
from hearsee.engine.profile import Calls, LoadedGraph, Sample
from hearsee.engine.runtime import numpy_dtype
from hearsee.engine.session import Session
from hearsee.errors import DeviceError, HearseeWarning
from hearsee.media.arrays import Array

_CONTAINERS = {"Scan", "Loop", "If"}  # their time is that of the nodes within them
_NO_KERNEL = {"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Shape", "MemcpyToHost", "MemcpyFromHost"}  # on a GPU
_CPU_RUNS = 3  # the last one counts
_COPIES = 32  # of a quick GPU kernel in one submission, so that the wait for the GPU no longer shows
_SLOW = 3e-3  # seconds; next to this that wait is small


@dataclass(frozen=True)
class Node:
    """One run of one node."""

    name: str
    op: str
    on_gpu: bool
    inputs: tuple[tuple[str, tuple[int, ...]], ...]  # dtype and shape of those that are present
    outputs: tuple[tuple[str, tuple[int, ...]], ...]
    seconds: float


@dataclass
class Kernel:
    """All the runs of one operator in one graph. Counts and times are scaled up from the sampled calls."""

    graph: str
    op: str
    device: str
    calls: float = 0
    seconds: float = 0
    runs: list[tuple[float, Node]] = field(default_factory=list, repr=False)  # with their start in the profile


def kernel_totals(calls: Mapping[LoadedGraph, Calls]) -> list[Kernel]:
    kernels: dict[tuple[str, str, str], Kernel] = {}
    for graph, made in calls.items():
        weight = made.count / len(made.samples)
        for sample, nodes in zip(made.samples, _replayed(graph, made.samples), strict=False):
            start = sample.start
            for node in nodes:
                key = graph.path.stem, node.op, (graph.device if node.on_gpu else CPU).id
                kernel = kernels.setdefault(key, Kernel(*key))
                kernel.calls += weight
                kernel.seconds += weight * node.seconds
                kernel.runs.append((start, node))
                start += node.seconds
    return sorted(kernels.values(), key=lambda kernel: -kernel.seconds)


def _replayed(graph: LoadedGraph, samples: list[Sample]) -> list[list[Node]]:
    with tempfile.TemporaryDirectory(prefix="hearsee-") as scratch:
        try:
            return list(map((_GpuReplay if graph.device.is_gpu else _CpuReplay)(graph, Path(scratch)).nodes, samples))
        except DeviceError as error:  # a replay needs room for a second copy of the weights
            warnings.warn(f"the kernels of the {graph.path.stem} graph were not timed: {error}", HearseeWarning, 2)
            return []


class _CpuReplay:
    def __init__(self, graph: LoadedGraph, scratch: Path) -> None:
        self._graph, self._scratch = graph, scratch

    def nodes(self, sample: Sample) -> list[Node]:
        session, inputs = Session(self._graph.path, self._graph.threads, log=self._scratch), _inputs(sample)
        call = session.bind(inputs, {name: inputs[source] for name, source in sample.state.items()})
        for _ in range(_CPU_RUNS):
            call()
        return _last_run(session.runtime.end_profiling())


class _GpuReplay:
    def __init__(self, graph: LoadedGraph, scratch: Path) -> None:
        self._graph, self._scratch = graph, scratch
        self._model = onnx.load(graph.path, load_external_data=False)
        self._nodes = {node.name: node for node in self._model.graph.node}
        self._constants = {tensor.name: tensor for tensor in self._model.graph.initializer}
        self._seconds: dict[object, float] = {}

    def nodes(self, sample: Sample) -> list[Node]:
        nodes, _ = self._survey(self._model, sample)
        whole = {
            name
            for node in nodes
            if node.name in self._nodes
            for name, (dtype, _) in zip(filter(None, self._nodes[node.name].output), node.outputs, strict=True)
            if not dtype.startswith("float")
        }
        # Indices, sizes and lengths decide what a kernel does, so a second run fetches them.
        revealing = onnx.ModelProto()
        revealing.CopyFrom(self._model)
        whole -= {output.name for output in revealing.graph.output}
        revealing.graph.output.extend(onnx.ValueInfoProto(name=name) for name in sorted(whole))
        integers = self._survey(revealing, sample)[1] if whole else {}
        integers |= {name: one for name, one in sample.values.items() if one.dtype.kind != "f"}
        return [self._timed(node, integers, sample) for node in nodes if not (node.on_gpu and node.op in _NO_KERNEL)]

    def _session(self, model: onnx.ModelProto, **settings: Any) -> GpuSession:
        return GpuSession(self._graph.path, self._graph.device, instead=model.SerializeToString(), **settings)

    def _survey(self, model: onnx.ModelProto, sample: Sample) -> tuple[list[Node], dict[str, Array]]:
        session = self._session(model, log=self._scratch, on_cpu=self._graph.on_cpu)
        inputs = {name: session.held(array) for name, array in _inputs(sample).items()}
        results = session.bind(inputs, {name: inputs[source] for name, source in sample.state.items()})()
        return _last_run(session.runtime.end_profiling()), results

    def _timed(self, node: Node, integers: Mapping[str, Array], sample: Sample) -> Node:
        if not node.on_gpu or node.name not in self._nodes:  # or one that the runtime has added
            return node
        proto = self._nodes[node.name]
        key = node.op, node.inputs, node.outputs, str(proto.attribute)
        if key not in self._seconds:
            seconds = self._time(node, integers, sample, 1)
            if seconds < _SLOW:
                seconds = max(0, self._time(node, integers, sample, 1 + _COPIES) - seconds) / _COPIES
            self._seconds[key] = seconds
        return Node(node.name, node.op, True, node.inputs, node.outputs, self._seconds[key])

    def _time(self, node: Node, integers: Mapping[str, Array], sample: Sample, copies: int) -> float:
        """Seconds for `copies` runs of a node. They all write the same memory, so the GPU cannot overlap them."""
        proto = self._nodes[node.name]
        graph = onnx.GraphProto(name=node.op)
        operands: dict[str, Array] = {}
        names = list(filter(None, proto.input))
        listed = list(node.inputs)
        if len(listed) < len(names):  # the log leaves out the weights that a convolution has packed
            listed.insert(1, ("", ()))
        for name, (dtype, shape) in dict(zip(names, listed, strict=True)).items():
            if name in self._constants:
                graph.initializer.append(self._constants[name])
            elif name in integers and not dtype.startswith("float"):
                graph.initializer.append(numpy_helper.from_array(integers[name], name))
            else:
                operands[name] = _noise(shape, np.dtype(dtype))
                element = helper.np_dtype_to_tensor_dtype(operands[name].dtype)
                graph.input.append(helper.make_tensor_value_info(name, element, shape))
        for copy in range(copies):
            graph.node.append(proto)
            graph.node[-1].name = str(copy)
            graph.node[-1].output[:] = [name and f"{name}/{copy}" for name in proto.output]
            graph.output.extend(onnx.ValueInfoProto(name=name) for name in graph.node[-1].output if name)
        model = helper.make_model(graph, opset_imports=self._model.opset_import, ir_version=self._model.ir_version)
        session = self._session(model, capture=True)
        inputs = {name: session.held(array) for name, array in operands.items()}
        results = {
            name: inputs[sample.state[name]] if name in sample.state else session.allocate(shape, dtype)
            for name, (dtype, shape) in zip(filter(None, proto.output), node.outputs, strict=True)
        }
        call = session.bind(inputs, {f"{name}/{copy}": one for name, one in results.items() for copy in range(copies)})
        marker = session.allocate([1], np.float32)
        times: list[float] = []
        while len(times) < 2 or (len(times) < 8 and times[-1] < _SLOW):  # the first compiles the shader
            began = time.perf_counter()
            call()
            np.asarray(marker)
            times.append(time.perf_counter() - began)
        return min(times)


def _inputs(sample: Sample) -> dict[str, Array]:
    return {name: sample.values[name] if name in sample.values else _noise(*one) for name, one in sample.shapes.items()}


def _noise(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    return np.resize(np.random.default_rng(0).standard_normal(4099).astype(dtype), shape)


def _last_run(log: str) -> list[Node]:
    events = json.loads(Path(log).read_bytes())
    began = max(event["ts"] for event in events if event["name"] == "model_run")

    def tensors(described: list[dict[str, list[int]]]) -> tuple[tuple[str, tuple[int, ...]], ...]:
        return tuple((numpy_dtype(dtype).name, tuple(shape)) for one in described for dtype, shape in one.items())

    return [
        Node(
            event["name"].removesuffix("_kernel_time"),
            details["op_name"],
            not details["provider"].startswith("CPU"),
            tensors(details["input_type_shape"]),
            tensors(details["output_type_shape"]),
            event["dur"] / 1e6,
        )
        for event in events
        if event["cat"] == "Node" and event["ts"] >= began and (details := event["args"])["op_name"] not in _CONTAINERS
    ]
