import numpy as np
import pytest
from bundles import exported
from pictures import texture, walk, write_video
from pose_networks import write_random

import hearsee
from hearsee.pose.yolo import compiler


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("auto", 1e-2)])
def test_the_gpu_gives_what_the_cpu_does_at_shapes_old_and_new(tmp_path, gpu, precision, tolerance):
    path = write_random(tmp_path / "model.onnx")
    on_gpu, on_cpu = (hearsee.PoseEstimator(path, device=one, precision=precision) for one in ("gpu", "cpu"))
    assert (on_gpu.device, on_gpu.build) == (gpu, "float16" if gpu.float16 and precision == "auto" else "float32")
    for seed, height in enumerate([128, 128, 32, 48, 64, 80, 96, 128, 96]):
        pixels = texture(128, height, seed)
        assert on_cpu.trace(pixels).first_divergence(on_gpu.trace(pixels), tolerance) is None
    with hearsee.Profile() as profile:
        on_gpu.estimate(pixels)
    assert {one.device for one in profile.kernels if one.op in ("Conv", "MatMul")} == {gpu.id}


def test_a_video_gives_the_same_people(tmp_path, red_finder, pose):
    path = write_video(tmp_path / "walk.mp4", walk())
    for ours, theirs in zip(
        hearsee.PoseEstimator(red_finder, device="gpu").stream(path), pose.stream(path), strict=True
    ):
        assert len(ours.people) == 2
        assert np.abs(np.sort(ours.people.boxes, 0) - np.sort(theirs.people.boxes, 0)).max() <= 8


def test_a_pte_file_and_an_untouched_graph_run_there_too(tmp_path, gpu):
    for path in (exported("detector"), write_random(tmp_path / "odd.onnx", odd="Softsign", end="rows")):
        pose = hearsee.PoseEstimator(path, device="gpu", precision="float32")
        assert pose.device == gpu
        assert pose.verify(texture(96, 64), threshold=0.01).passed


def test_float16_that_goes_wrong_gives_way_to_float32(tmp_path, gpu, monkeypatch, empty_cache):
    if not gpu.float16:
        pytest.skip("the adapter has no float16")
    monkeypatch.setattr(compiler, "in_float16", lambda outputs: outputs | {"rows": outputs["rows"] * 1.5})
    with pytest.warns(hearsee.HearseeWarning, match="its rows are .* off the CPU's"):
        assert hearsee.PoseEstimator(write_random(tmp_path / "model.onnx"), device="gpu").build == "float32"


def test_a_size_that_outgrows_the_gpu_s_buffers_is_refused(tmp_path):
    with pytest.raises(hearsee.DeviceError, match="at size 4096 the network has a tensor of"):
        hearsee.PoseEstimator(write_random(tmp_path / "model.onnx"), device="gpu", size=4096)
