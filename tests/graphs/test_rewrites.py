from collections import Counter

import numpy as np
import pytest
from bundles import EXPORTED, exported
from cases import Case, error
from hypothesis import given
from hypothesis import strategies as st

import hearsee
from hearsee.engine.optimiser import optimise
from hearsee.engine.session import Session
from hearsee.graphs import layers
from hearsee.graphs import movement as move
from hearsee.graphs.demands import noting
from hearsee.graphs.quantisation import dequantise, quantise
from hearsee.graphs.rewrites import fusions, rewritten
from hearsee.graphs.tensor import FLOAT, Tensor, apply, constant, ordered
from hearsee.graphs.writer import write
from hearsee.pte.file import Declared, PteFile
from hearsee.pte.operators import call
from hearsee.pte.translation import translate

RANDOM = np.random.default_rng(0)


def kinds(path, target="cpu"):
    outputs = rewritten(translate(PteFile(path), "forward").outputs, target)
    return Counter(one.kind.removeprefix("com.microsoft.") for one in ordered(outputs.values()))


def placeholder(name, *shape):
    return Tensor("Input", (), FLOAT, shape, {"name": name})


def weights(*shape):
    return constant(RANDOM.normal(0, 0.3, shape), FLOAT)


def run(folder, outputs, **feeds):
    inputs = [one for one in ordered(outputs.values()) if one.kind == "Input"]
    write(folder / "graph.onnx", inputs, outputs)
    return Session(folder / "graph.onnx", 1)(
        **{one.attributes["name"]: feeds[one.attributes["name"]] for one in inputs}
    )


def test_layout_changes_at_delegate_borders_cancel():
    assert kinds(exported("image_xnnpack"), "standard")["Transpose"] == 0


@pytest.mark.parametrize("path", sorted(EXPORTED.glob("*/text_*.pte")), ids=lambda one: f"{one.parent.name}/{one.stem}")
def test_attention_and_padding_are_whole_again(path):
    found = kinds(path)
    assert (found["MultiHeadAttention"], found["Pad"], found["Softmax"], found["Range"]) == (1, 1, 0, 0)


@pytest.mark.parametrize(
    ("name", "kernel"), [("dense_xnnpack_dynamic_int8", "MatMulIntegerToFloat"), ("dense_vulkan_groups", "MatMulNBits")]
)
def test_quantised_weights_stay_integers(name, kernel):
    assert kinds(exported(name))[kernel]


@pytest.mark.parametrize("name", ["dense_xnnpack_dynamic_int8", "image_xnnpack_int8"])
def test_the_unsigned_weights_of_cpus_without_vnni_give_the_same(name, monkeypatch, empty_cache):
    monkeypatch.setattr("hearsee.graphs.rewrites.integers.signed_peak", lambda: 63)
    case, program = Case.load(exported(name)), hearsee.Program(exported(name))
    assert case.error_of(program) <= case.tolerance
    assert program["forward"].runner.about.is_rewritten


def test_float_weights_between_quantised_tensors_stay_floats(tmp_path):
    x = dequantise(quantise(placeholder("x", 4, 16), 0.02, 0, np.uint8), 0.02, 0)
    y = quantise(layers.linear(x, weights(8, 16), weights(8)), 0.01, 128, np.uint8)
    feeds = {"x": RANDOM.random((4, 16), np.float32)}
    expected = run(tmp_path, {"y": dequantise(y, 0.01, 128)}, **feeds)["y"]
    optimise(tmp_path / "graph.onnx", tmp_path / "better.onnx", for_this_cpu=True)
    assert np.array_equal(Session(tmp_path / "better.onnx", 1)(**feeds)["y"], expected)


def test_a_wrong_rewrite_is_caught_and_the_plain_graph_runs(monkeypatch, empty_cache):
    def wrong(x):
        return apply("Tanh", x[0]) if x.kind == "Sigmoid" else None

    monkeypatch.setattr(fusions, "STANDARD", [wrong])
    case, program = Case.load(exported("image_xnnpack")), hearsee.Program(exported("image_xnnpack"))
    assert not program["forward"].runner.about.is_rewritten
    assert case.error_of(program) < 1e-5


def test_a_row_that_is_masked_throughout_still_gives_zeros(tmp_path):
    q, k, v, mask = *(placeholder(name, 1, 2, 3, 4) for name in "qkv"), placeholder("mask", 1, 1, 3, 3)
    out = Declared("bool", ())
    scores = layers.matmul(q, move.swap(k)) + mask
    is_open = call("aten::logical_not.out", out, [call("aten::eq.Scalar_out", out, [scores, -np.inf])])
    is_shut = call("aten::logical_not.out", out, [call("aten::any.out", out, [is_open, -1, True])])
    guarded = call("aten::where.self_out", Declared("float32", ()), [is_shut, 0, layers.softmax(scores)])
    outputs = {"y": layers.matmul(guarded, v)}
    feeds = {name: RANDOM.normal(size=(1, 2, 3, 4)).astype(np.float32) for name in "qkv"}
    feeds["mask"] = np.where([[[[1, 0, 1], [0, 0, 0], [1, 1, 1]]]], 0, -np.inf).astype(np.float32)
    better = rewritten(outputs, "cpu")
    assert "Equal" not in {one.kind for one in ordered(better.values())}
    ours = run(tmp_path, better, **feeds)["y"]
    assert error(ours, run(tmp_path, outputs, **feeds)["y"]) < 1e-6
    assert not ours[:, :, 1].any()


@pytest.mark.parametrize("hot", ["anywhere", "corners", "one level"])
def test_a_detector_s_branch_runs_only_at_the_picked_cells(tmp_path, hot):
    def convolved(x, channels, size):
        window = layers.Window([size] * 2, [1, 1], [size // 2] * 2, [size // 2] * 2, [1, 1])
        return layers.convolve(x, weights(channels, x.shape[1], size, size), weights(channels), window, 1)

    levels = [placeholder("fine", 1, 4, 8, 10), placeholder("coarse", 1, 4, 4, 5)]
    scores = move.concat([move.reshape(move.cut(one, 1, 0, 1), [1, -1]) for one in levels], 1)
    boxes = [convolved(apply("Relu", convolved(apply("Tanh", convolved(one, 6, 3)), 5, 3)), 4, 1) for one in levels]
    boxes = move.concat([move.reshape(one, [1, 4, -1]) for one in boxes], 2) * weights(1, 100) + weights(4, 1)
    best = call("aten::topk.values", None, [scores, 6, 1, True])[1]
    outputs = {
        "y": call("aten::gather.out", None, [move.swap(boxes), 1, move.expand(move.unsqueeze(best, 2), [1, 6, 4])])
    }
    feeds = {one.attributes["name"]: RANDOM.normal(size=one.shape).astype(np.float32) for one in levels}
    feeds["fine"][0, 0, ::7, ::9] += 9 * (hot == "corners")
    feeds["coarse"][0, 0] += 9 * (hot == "one level")
    better = rewritten(outputs, "cpu")
    assert "Conv" not in {one.kind for one in ordered(better.values())}
    assert error(run(tmp_path, better, **feeds)["y"], run(tmp_path, outputs, **feeds)["y"]) < 1e-5


def _step(draw, x, values):
    """One more operator, on the graph and on NumPy's array."""
    axis = draw(st.integers(0, x.rank - 1))
    match draw(
        st.sampled_from(["transpose", "reshape", "unit", "add", "square", "slice", "concat", "pad", "take", "product"])
    ):
        case "transpose":
            order = draw(st.permutations(range(x.rank)))
            return move.transpose(x, order), values.transpose(order)
        case "reshape":
            shape = [-1, *x.shape[axis + 1 :]] if draw(st.booleans()) else draw(st.permutations(x.shape))
            return move.reshape(x, shape), values.reshape(shape)
        case "unit":
            return move.unsqueeze(x, axis), np.expand_dims(values, axis)
        case "add":
            other = weights(*(size if draw(st.booleans()) else 1 for size in x.shape[axis:]))
            return x + other, values + other.data
        case "square":
            return apply("Tanh", x) * x, np.tanh(values) * values
        case "slice":
            start = draw(st.integers(-x.shape[axis], x.shape[axis] - 1))
            return move.cut(x, axis, start, None), values[(slice(None),) * axis + (slice(start, None),)]
        case "concat":
            return move.concat([x, -x], axis), np.concatenate([values, -values], axis)
        case "pad":
            before = move.with_dim([0] * x.rank, axis, 1)
            return move.pad(x, before, before[::-1]), np.pad(values, list(zip(before, before[::-1], strict=True)))
        case "take":
            return move.take(x, axis, constant([0, -1, 0])), values.take([0, -1, 0], axis)
    other = weights(x.shape[-1], 2)
    return layers.matmul(x, other), values @ other.data


@given(st.data())
def test_any_chain_of_moves_is_rewritten_to_what_numpy_gives(tmp_path_factory, data):
    start = np.random.default_rng(1).normal(size=(2, 1, 3, 4)).astype(np.float32)
    x, values = apply("Abs", placeholder("x", *start.shape)), np.abs(start)
    with noting():
        for _ in range(data.draw(st.integers(3, 9))):
            x, values = _step(data.draw, x, values)
    assert error(run(tmp_path_factory.mktemp("graph"), rewritten({"y": x}, "cpu"), x=start)["y"], values) < 1e-5
