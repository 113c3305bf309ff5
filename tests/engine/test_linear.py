from functools import partial

import numpy as np
import pytest

from hearsee.engine.graph import Graph
from hearsee.engine.linear import Linear, block_linear, float_linear, row_linear, tensor_linear
from hearsee.engine.session import Session

RANDOM = np.random.default_rng(0)
LAYER = Linear(RANDOM.standard_normal((96, 200), np.float32), RANDOM.standard_normal(96, np.float32))
INPUTS = RANDOM.standard_normal((40, 200), np.float32)


def errors(folder, form, layer, x):
    """The relative error of each row, against NumPy."""
    graph = Graph(folder / "weights")
    graph.save(folder / "graph.onnx", {"y": form(graph, graph.input("x", np.float32, x.shape), layer)})
    expected = x @ layer.weight.T + layer.bias
    difference = Session(folder / "graph.onnx", threads=1)(x=x)["y"] - expected
    return np.linalg.norm(difference, axis=1) / np.linalg.norm(expected, axis=1)


@pytest.mark.parametrize(
    ("form", "tolerance"),
    [(float_linear, 1e-5), (tensor_linear, 0.03), (block_linear, 0.02), (partial(block_linear, bits=4), 0.17)],
)
def test_each_form_computes_the_layer(tmp_path, form, tolerance):
    assert errors(tmp_path, form, LAYER, INPUTS).max() < tolerance


def test_one_huge_row_does_not_spoil_the_others(tmp_path):
    x = np.maximum(INPUTS, -0.17)
    x[0, 0] = 1000
    assert errors(tmp_path, partial(row_linear, lowest=-0.17), LAYER, x)[1:].max() < 0.03


def test_the_largest_products_do_not_overflow(tmp_path):
    ones = Linear(np.ones_like(LAYER.weight), LAYER.bias)
    assert errors(tmp_path, tensor_linear, ones, np.ones_like(INPUTS)).max() < 1e-3


def test_smoothing_keeps_the_layer_and_tames_an_outlier_channel(tmp_path):
    x, weight = INPUTS.copy(), LAYER.weight.copy()
    x[:, 3], weight[:, 3] = x[:, 3] * 30 + 200, weight[:, 3] / 30
    layer = Linear(weight, LAYER.bias)
    shift, scale = layer.smoothing(x)
    smooth, smooth_x = layer.for_inputs(shift, scale), (x - shift) / scale
    np.testing.assert_allclose(smooth_x @ smooth.weight.T + smooth.bias, x @ weight.T + layer.bias, atol=1e-3)
    plain = errors(tmp_path, tensor_linear, layer, x).mean()
    assert errors(tmp_path, tensor_linear, smooth, smooth_x).mean() < plain / 4
