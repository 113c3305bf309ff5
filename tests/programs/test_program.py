import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from bundles import exported, inputs_of, outputs_of
from cases import Case, error

import hearsee


@pytest.fixture(scope="module")
def text():
    return hearsee.Program(exported("text_schema_vulkan_fp16"))


def ids(*shape):
    return np.ones(shape, np.int64)


def floats(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ([ids(1, 7)], r"takes 2 inputs \(int64 \[1, 3..23 by 4\], float32 .*\), not 1"),
        ([ids(1, 2), floats(1, 2)], "input 0, axis 1 must be from 3 to 23 in steps of 4, not 2"),
        ([ids(1, 8), floats(1, 8)], "input 0, axis 1 must be from 3 to 23 in steps of 4, not 8"),
        ([ids(1, 27), floats(1, 27)], "input 0, axis 1 must be from 3 to 23"),
        ([ids(1, 7), floats(1, 11)], r"input 1, axis 1 must be 7, as input0.shape\[1\] is, not 11"),
        ([ids(7, 1), floats(1, 7)], "input 0, axis 0 must be 1, not 7"),
        ([ids(7), floats(1, 7)], "input 0 must have 2 axes"),
        ([floats(1, 7), ids(1, 7)], "input 0 must be int64, not float32"),
        ([ids(1, 7), np.ones((1, 7))], "input 1 must be float32, not float64"),
        ([[[0.5, 1, 1]], floats(1, 3)], "input 0 must be int64, not float64"),
        ([ids(1, 7) * 20, floats(1, 7)], "input 0 must hold ids from 0 to 19, not 20"),
        ([-ids(1, 7), floats(1, 7)], "input 0 must hold ids from 0 to 19, not -1"),
        ([None, "mask"], "input 0 must be int64"),
    ],
)
def test_a_wrong_call_names_the_input_and_axis(text, inputs, cause):
    with pytest.raises(hearsee.InputError, match=f"fp16.pte: forward: {cause}"):
        text["forward"](*inputs)


@pytest.mark.parametrize("name", ["text_portable", "text_xnnpack", "text_vulkan"])
def test_without_a_schema_the_operators_tell_which_axes_are_equal(name):
    with pytest.raises(hearsee.InputError, match="input 1, axis 1 must be 5"):
        hearsee.Program(exported(name))["forward"](ids(1, 5), floats(1, 1))


def test_without_a_schema_the_operators_tell_which_axes_are_fixed():
    signature = hearsee.Program(exported("language_cache"))["forward"].signature
    assert [str(one) for one in signature.inputs[1:3]] == ["float32 [1, 1..4, 2, 8]"] * 2


def test_arrays_in_any_layout_and_lists_give_the_same(text):
    tokens, mask = inputs_of("text_schema_vulkan_fp16")
    [expected] = text["forward"](tokens, mask)
    strided = np.repeat(tokens, 2, axis=1)[:, ::2]
    for inputs in [(strided, np.asfortranarray(mask)), (tokens.astype(">i8"), mask), (tokens.tolist(), mask.tolist())]:
        assert np.array_equal(text["forward"](*inputs)[0], expected)


def test_constant_methods(text):
    assert list(text) == ["forward", "get_model_schema", "get_ids", "get_table"]
    assert text["get_ids"]() == [3, 4]
    text["get_table"]()[0][:] = 9
    assert text["get_table"]()[0].tolist() == [[1, 0], [0, 1]]


def test_a_missing_method_lists_those_that_exist(text):
    with pytest.raises(hearsee.ModelError, match="has no method 'decode'; choose one of forward"):
        text["decode"]
    assert text.get("decode") is None


def test_state_belongs_to_one_program_and_can_be_reset():
    case, (one, other) = Case.load(exported("counter")), [hearsee.Program(exported("counter")) for _ in range(2)]
    assert case.error_of(one) == case.error_of(other) == 0
    assert case.error_of(one) > 0.01
    one.reset()
    assert case.error_of(one) == 0


def test_a_failed_call_leaves_the_state_as_it_was():
    program, (first, second, *_) = (
        hearsee.Program(exported("cache_xnnpack")),
        Case.load(exported("cache_xnnpack")).calls,
    )
    program["forward"](*first.inputs)
    with pytest.raises(hearsee.InputError, match=r"failed on these inputs: .*out of .*bounds"):
        program["forward"](first.inputs[0], [6])
    assert error(program["forward"](*second.inputs)[0], second.outputs[0]) < 1e-5


def test_threads_lose_no_update_of_the_state():
    count = hearsee.Program(exported("counter"))["forward"]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, [floats(2, 2)] * 200))
    assert count(0 * floats(2, 2))[0].tolist() == [420, 440, 460, 480]


def test_results_are_the_caller_s_own():
    method = hearsee.Program(exported("image_xnnpack"))["forward"]
    first = method(*inputs_of("image_xnnpack"))
    method(*inputs_of("image_xnnpack", 1))[0][:] = 0
    assert error(first[0], outputs_of("image_xnnpack")[0]) < 1e-5


def test_a_trace_has_each_operator_s_result():
    trace = hearsee.Program(exported("dense_vulkan_int8")).trace("forward", *inputs_of("dense_vulkan_int8"))
    assert any(re.fullmatch(r"\d{4} aten::relu.default", name) for name in trace)
    assert error(list(trace.values())[-1], outputs_of("dense_vulkan_int8")[0]) < 1e-5


def test_two_processes_compile_at_once_and_a_warm_start_imports_no_translator(empty_cache):
    script = "import hearsee, sys; hearsee.Program(sys.argv[1], device='cpu')['forward']; print(*sys.modules)"
    command = [sys.executable, "-c", script, exported("text_xnnpack")]
    cold = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [one.wait() for one in cold] == [0, 0]
    modules = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "onnxruntime" in modules
    assert not modules & {"onnx", "torch", "huggingface_hub", "hearsee.pte.operators"}
