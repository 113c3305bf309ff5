"""Tries a GPU's fused attention on a long sequence, against NumPy, before any model is compiled to use it.

On Mesa's lavapipe it is finite and a few percent wrong. In a whole float16 model, rounding could hide that much.
"""

from pathlib import Path

import numpy as np

from hearsee.engine.cache import compiled
from hearsee.engine.devices import Device
from hearsee.engine.gpu_session import GpuSession

_LENGTH, _HEAD_SIZE = 1500, 64
_TOLERANCE = 1e-3  # a sound kernel is a thousand times closer


def attention_fault(device: Device) -> str:
    random = np.random.default_rng(0)
    q, k, v = random.normal(0, 0.5, (3, 1, _LENGTH, _HEAD_SIZE)).astype(np.float32)
    bias = random.normal(0, 1, (1, 1, _LENGTH, _LENGTH)).astype(np.float32)
    weights = np.exp(q[0] @ k[0].T + bias[0, 0])
    expected = weights / weights.sum(axis=1, keepdims=True) @ v[0]
    folder = compiled("", [], [Path(__file__), Path(__file__).with_name("gpu_layers.py")], {}, _build)
    found = GpuSession(folder / "attention.onnx", device)(q=q, k=k, v=v, bias=bias)["mixed"][0]
    error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    return "" if error <= _TOLERANCE else f"its fused attention is {error:.1%} off"


def _build(folder: Path) -> None:
    from hearsee.engine.gpu_layers import fused_attention
    from hearsee.engine.graph import Graph

    graph = Graph(folder / "attention.weights")
    q, k, v = (graph.input(name, np.float32, [1, _LENGTH, _HEAD_SIZE]) for name in "qkv")
    bias = graph.input("bias", np.float32, [1, 1, _LENGTH, _LENGTH])
    graph.save(folder / "attention.onnx", {"mixed": fused_attention(graph, q, k, v, bias, heads=1)[0]})
