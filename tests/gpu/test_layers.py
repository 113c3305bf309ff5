import math

import numpy as np
import onnx
import pytest

import hearsee
from hearsee.engine import gpu_layers
from hearsee.engine.gpu_session import GpuSession
from hearsee.engine.graph import Graph
from hearsee.engine.linear import Linear

RANDOM = np.random.default_rng(0)


@pytest.fixture
def run(gpu, tmp_path):
    def run(build, x):
        graph = Graph(tmp_path / "graph.weights")
        graph.floats = np.float16 if gpu.float16 else np.float32
        x = x.astype(graph.floats) if x.dtype.kind == "f" else x
        graph.save(tmp_path / "graph.onnx", {"y": build(graph, graph.input("x", x.dtype, x.shape))})
        return GpuSession(tmp_path / "graph.onnx", gpu)(x=x)["y"]

    return run


def largest_weight(folder):
    tensors = onnx.load(folder / "graph.onnx").graph.initializer
    return max(onnx.numpy_helper.to_array(tensor).nbytes for tensor in tensors)


@pytest.mark.parametrize("int8", [False, True])
def test_a_matrix_over_the_buffer_limit_is_split(run, tmp_path, monkeypatch, int8):
    monkeypatch.setattr(gpu_layers, "BUFFER_BYTES", 8192)
    weight, bias, x = (RANDOM.normal(0, 1, shape).astype(np.float32) for shape in ((301, 64), 301, (3, 64)))
    found = run(lambda graph, x: gpu_layers.linear(graph, x, Linear(weight, bias), int8=int8), x)
    np.testing.assert_allclose(found, x @ weight.T + bias, atol=0.25)
    assert largest_weight(tmp_path) <= 8192


def test_a_table_over_the_buffer_limit_is_split(run, tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_layers, "BUFFER_BYTES", 8192)
    table, rows = RANDOM.normal(0, 1, (300, 50)).astype(np.float32), np.array([299, 0, 7], np.int32)
    np.testing.assert_allclose(run(lambda graph, x: gpu_layers.look_up(graph, table, x), rows), table[rows], atol=2e-3)
    assert largest_weight(tmp_path) <= 8192


def test_normalising_values_whose_squares_overflow_float16(run):
    x, gain = RANDOM.normal(0, 3000, (5, 384)), np.ones(384, np.float32)
    found = run(lambda graph, x: gpu_layers.norm_of_sum(graph, graph.op("Add", x, x), gain, 0 * gain, 1e-5), x)
    np.testing.assert_allclose(found, (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True), atol=0.01)


def test_gelu_far_from_zero(run):
    x = np.array([[-60000, -300, -12, -1, 0.5, 12, 300, 60000]], np.float32)
    found = run(lambda graph, x: gpu_layers.biased_gelu(graph, graph.op("Add", x, np.zeros(8, np.float32))), x)
    expected = [value * (1 + math.erf(value / math.sqrt(2))) / 2 for value in x[0].tolist()]
    np.testing.assert_allclose(found[0], expected, rtol=2e-3, atol=2e-3)


def test_a_tensor_on_the_gpu_shows_what_it_holds(gpu, run, tmp_path):
    run(lambda graph, x: graph.op("Neg", x), np.ones(1))
    tensor = GpuSession(tmp_path / "graph.onnx", gpu).allocate((2, 3), np.float16)
    tensor.write(np.array([[0.5, np.nan, -2], [np.inf, 7, 1]]))
    expected = f"float16 (2, 3) strides (3, 1) on {gpu.id}: -2 to 7, 1 NaN, 1 Inf, [0.5, nan, -2, inf, ...]"
    assert repr(tensor) == hearsee.describe(tensor) == expected


def test_plain_attention_over_more_heads_than_one_buffer_holds(run):
    heads, length = 32, 1500
    q, k, v = qkv = RANDOM.normal(0, 0.7, (3, heads, length, 4)).astype(np.float32)
    bias = RANDOM.normal(0, 1, length).astype(np.float32)
    found = run(
        lambda graph, x: gpu_layers.plain_attention(graph, x, graph.value(bias), heads, length), np.concatenate(qkv)
    )
    for head in (0, 16, 31):
        weights = np.exp(q[head] @ k[head].T + bias)
        np.testing.assert_allclose(found[head], weights @ v[head] / weights.sum(axis=1, keepdims=True), atol=0.03)
