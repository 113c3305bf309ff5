import json
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from bundles import exported, image_bundle, inputs_of, outputs_of, write_bundle
from cases import error
from onnx.reference import ReferenceEvaluator


def hearsee(*arguments, **settings):
    return subprocess.run([sys.executable, "-m", "hearsee", *arguments], capture_output=True, text=True, **settings)


def test_inspect_shows_bounds_delegates_and_where_the_bytes_go():
    path = exported("text_schema_vulkan_fp16")
    text = hearsee("inspect", path).stdout
    for line in [
        "input 0    int64 [1, 3..23 by 4]",
        "input0.shape[1] == input1.shape[1]",
        "VulkanBackend",
        "get_ids = 3, 4",
    ]:
        assert line in text
    [file] = json.loads(hearsee("inspect", path, "--json").stdout)["files"]
    assert file["methods"][0]["inputs"][0]["shape"][1] == {"low": 3, "high": 23, "step": 4, "choices": []}
    assert sum(file["bytes_by_use"].values()) == path.stat().st_size
    assert 4400 < file["bytes_by_use"]["VulkanBackend weights"] < 5200  # of about 2,500 in float16


def test_inspect_works_on_what_cannot_run_and_needs_no_weights(tmp_path):
    run = hearsee("inspect", exported("unrunnable/foreign"))
    assert (run.returncode, "cannot run hearsee lacks the BackendWithCompilerDemo" in run.stdout) == (0, True)
    assert "3 weights in a .ptd file" in hearsee("inspect", shutil.copy(exported("external/dense"), tmp_path)).stdout


def test_the_onnx_export_is_standard_and_right_in_another_runtime(tmp_path):
    assert hearsee("inspect", exported("text_vulkan"), "--onnx", tmp_path / "a.onnx").returncode == 0
    onnx.checker.check_model(model := onnx.load(tmp_path / "a.onnx"), full_check=True)
    assert {node.domain for node in model.graph.node} == {""}
    [result] = ReferenceEvaluator(model).run(
        None, dict(zip(["input0", "input1"], inputs_of("text_vulkan"), strict=True))
    )
    assert error(result, outputs_of("text_vulkan")[0]) < 1e-5


def test_run_takes_npy_files_or_an_npz_in_any_order(tmp_path):
    ids, mask = inputs_of("text_xnnpack")
    np.save(tmp_path / "ids.npy", ids), np.save(tmp_path / "mask.npy", mask)
    np.savez(tmp_path / "both.npz", input1=mask, input0=ids)
    model = ["run", exported("text_xnnpack"), "--device", "cpu"]
    assert hearsee(*model, "ids.npy", "mask.npy", "-o", "a.npy", cwd=tmp_path).stderr == ""
    assert hearsee(*model, "both.npz", "-o", "b.npz", "--profile", cwd=tmp_path).stderr.count("MultiHeadAttention") == 1
    assert error(np.load(tmp_path / "a.npy"), outputs_of("text_xnnpack")[0]) < 1e-5
    assert np.array_equal(np.load(tmp_path / "b.npz")["output0"], np.load(tmp_path / "a.npy"))
    assert hearsee(*model, "both.npz", cwd=tmp_path).stdout.startswith("output0  float32")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "pose.pte", "x.npy"], "has several methods; choose one of"),
        (["run", "pose.pte", "x.npy", "--method", "forward_12"], "input 0, axis 2 must be 12, not 8"),
        (["run", "pose.pte", "x.npy", "--method", "forward_8", "-o", "y.npy"], "y.npy: holds one array"),
        (["run", "pose.pte", "x.npy", "-o", "x.npy"], "x.npy: is the input"),
        (["run", "pose.pte", "pickle.npy"], "pickle.npy: not an .npy or .npz file"),
        (["inspect", "pose.pte", "--method", "forward_8", "--onnx", "pose.pte"], "pose.pte: is the input"),
        (["check", "nowhere/gone.pte"], "no such file"),
    ],
)
def test_an_expected_failure_is_one_line(tmp_path, arguments, cause):
    shutil.copy(exported("pose"), tmp_path)
    np.save(tmp_path / "x.npy", inputs_of("pose")[0]), np.save(tmp_path / "pickle.npy", np.array([{}]))
    run = hearsee(*arguments, cwd=tmp_path)
    assert (run.returncode, run.stderr.count("\n"), run.stdout) == (1, 1, "")
    assert cause in run.stderr


def test_check_exits_with_its_verdict(tmp_path):
    assert hearsee("check", write_bundle(tmp_path, image_bundle()), "--device", "cpu").returncode == 0
    run = hearsee("check", exported("overflowing_vulkan_fp16"), "--device", "cpu", "--json")
    assert (run.returncode, json.loads(run.stdout)["passed"]) == (1, False)
    assert "2 of 5 checks failed" in run.stderr
