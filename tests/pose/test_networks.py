"""The rewritten graphs, beside the same files run untouched by ONNX's own evaluator or by PyTorch."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from bundles import exported, inputs_of, outputs_of
from pictures import texture
from pose_networks import write_random

import hearsee
from hearsee.engine.runtime import ort
from hearsee.pose.yolo import about, compiler

FORMS = {
    "YOLO11": {},
    "YOLO26": {"bins": 1, "rule": (1.0, 0.5), "end": "rows"},
    "YOLO26, raw": {"bins": 1, "rule": (1.0, 0.5)},
    "three classes, five points without scores": {"classes": 3, "keypoints": (5, 2)},
    "three branches of one width": {"bins": 1, "classes": 4, "keypoints": (2, 2), "end": "rows"},
    "a batch of two": {"batch": 2},
    "NMS inside": {"end": "nms"},
    "a dynamic batch": {"shape": ["batch", 3, 128, 128]},
}
EVERYONE = {"threshold": 0, "iou": 1, "max_people": 10_000}


def untouched(folder, pixels, **form):
    """(cells, values) with corners for boxes, from an export for this very size."""
    form |= {"end": "cells", "batch": 1, "shape": [1, 3, *pixels.shape[:2]]}
    path = write_random(folder / "reference.onnx", pixels.shape[:2], **form)
    cells = ort.InferenceSession(path).run(None, {"images": pixels.transpose(2, 0, 1)[None] / np.float32(255)})[0][0].T
    cells[:, :4] = np.hstack([cells[:, :2] - cells[:, 2:4] / 2, cells[:, :2] + cells[:, 2:4] / 2])
    return cells


def assert_same(people, cells, size, classes=1, keypoints=(17, 3), **_):
    assert len(people) == len(cells) > 0
    scores, points = cells[:, 4 : 4 + classes], cells[:, 4 + classes :].reshape(len(cells), *keypoints)
    places = np.hstack([cells[:, :4].reshape(-1, 2, 2), points[..., :2]]).clip(0, size)
    ours = np.hstack([people.boxes.reshape(-1, 2, 2), people.keypoints[..., :2]])
    gaps = np.abs(ours[:, None] - places).max((2, 3)) + 1e3 * np.abs(people.scores[:, None] - scores.max(1))
    nearest = gaps.argmin(1)
    assert gaps.min(1).max() < 0.05
    assert (people.classes == scores.argmax(1)[nearest]).all()
    assert np.allclose(people.keypoints[..., 2], points[nearest, :, 2] if keypoints[1] == 3 else 1, atol=1e-4)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_square_export_gives_at_any_shape_what_an_export_for_that_shape_does(tmp_path, form):
    pose = hearsee.PoseEstimator(write_random(tmp_path / "model.onnx", **form))
    assert (pose.build, pose.size) == ("float32", 128)
    for size in ((128, 128), (128, 80), (48, 128)):
        cells = untouched(tmp_path, pixels := texture(*size), **form)
        assert_same(pose.estimate(pixels, **EVERYONE), cells, size, **form)
        best = cells[:, 4 : 4 + form.get("classes", 1)].max(1)
        threshold = float(np.sort(best)[-7:-5].mean())
        assert_same(pose.estimate(pixels, threshold=threshold, iou=1), cells[best > threshold], size, **form)


def test_boxes_and_keypoints_are_computed_everywhere_only_when_many_cells_pass(tmp_path):
    pose, pixels = hearsee.PoseEstimator(write_random(tmp_path / "model.onnx", size=(256, 256))), texture(256, 256)
    third = float(pose.estimate(pixels, **EVERYONE).scores[2:4].mean())
    for threshold, kinds in ((1, set()), (third, {"sparse"}), (0, {"dense"})):
        with hearsee.Profile() as profile:
            pose.estimate(pixels, threshold=threshold)
        assert {one.path.stem.rstrip("01") for one in profile.calls} == {"trunk", *kinds}
        assert not any(one.op == "Conv" and "sparse" in one.graph for one in profile.kernels)


def test_another_size_than_the_exported_one_can_be_chosen(tmp_path):
    pose = hearsee.PoseEstimator(write_random(tmp_path / "model.onnx"), size=192)
    assert_same(pose.estimate(texture(192, 96), **EVERYONE), untouched(tmp_path, texture(192, 96)), (192, 96))


@pytest.mark.parametrize("form", [{"odd": "Softsign"}, {"rule": (3.0, 0)}], ids=["a layer", "a way of decoding"])
def test_a_network_with_something_unknown_runs_untouched(tmp_path, form):
    pose = hearsee.PoseEstimator(path := write_random(tmp_path / "model.onnx", **form))
    assert pose.build == "the untouched graph"
    assert_same(
        pose.estimate(texture(128, 128), **EVERYONE), untouched(tmp_path, texture(128, 128), **form), (128, 128)
    )
    with pytest.raises(hearsee.OptionError, match="size must be 128, as exported"):
        hearsee.PoseEstimator(path, size=256)
    with pytest.raises(hearsee.ModelError, match="int8 needs a float model"):
        hearsee.PoseEstimator(path, precision="int8", calibration=texture(128, 128))


def test_a_wrong_rewrite_is_noticed_and_not_used(tmp_path, monkeypatch, empty_cache):
    def wrong(outputs, target):
        return {name: one * 1.02 if name == "rows" else one for name, one in outputs.items()}

    monkeypatch.setattr(compiler, "rewritten", wrong)
    assert hearsee.PoseEstimator(write_random(tmp_path / "model.onnx")).build == "the untouched graph"


def test_a_float16_export_is_rewritten_too(tmp_path):
    from onnxruntime.transformers.float16 import convert_float_to_float16

    single = write_random(tmp_path / "single.onnx")
    onnx.save(convert_float_to_float16(onnx.load(single)), half := tmp_path / "half.onnx")
    pose, pixels = hearsee.PoseEstimator(half), texture(128, 96)
    assert pose.build == "float32"
    assert hearsee.PoseEstimator(single).trace(pixels).first_divergence(pose.trace(pixels)) is None


def test_weights_in_a_second_file_are_read(tmp_path):
    path = write_random(tmp_path / "model.onnx")
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="model.onnx.data")
    people = hearsee.PoseEstimator(path).estimate(texture(128, 64), **EVERYONE)
    assert_same(people, untouched(tmp_path, texture(128, 64)), (128, 64))


@pytest.mark.parametrize(("call", "size"), [(0, 64), (1, 96)])
def test_a_pte_file_gives_what_pytorch_did_with_the_method_of_the_chosen_size(call, size):
    pixels = np.rint(inputs_of("detector", call)[0][0].transpose(1, 2, 0) * 255).astype(np.uint8)
    pose = hearsee.PoseEstimator(exported("detector"), size=size)
    boxes, scores, keypoints = outputs_of("detector", call)
    assert pose.build == "float32"
    cells = np.hstack([boxes, scores[:, None], keypoints.reshape(6, -1)])
    assert_same(pose.estimate(pixels, threshold=0, iou=1, max_people=6), cells, (size, size))
    assert pose.verify(pixels, threshold=float(scores[3:5].mean())).passed


def test_verify_fails_on_wrong_results_and_on_an_empty_picture(tmp_path, monkeypatch):
    pose, pixels = hearsee.PoseEstimator(write_random(tmp_path / "model.onnx")), texture(128, 96)
    assert str(pose.verify(pixels, threshold=0.05)).startswith("passed")
    assert "finds nobody" in str(pose.verify(pixels, threshold=1))
    right = about.About.from_cells
    monkeypatch.setattr(
        about.About, "from_cells", lambda *given: replace(one := right(*given), keypoints=one.keypoints + 1)
    )
    assert not pose.verify(pixels, threshold=0.05).passed


def test_int8_stays_near_float_on_pictures_that_it_was_not_calibrated_on(tmp_path):
    path, samples = write_random(tmp_path / "model.onnx"), [texture(128, 96, seed) for seed in range(1, 9)]
    pose = hearsee.PoseEstimator(path, precision="int8", calibration=samples)
    with hearsee.Profile() as profile:
        trace = pose.trace(pixels := texture(80, 128))
    errors = {one.name: one.error for one in hearsee.PoseEstimator(path).trace(pixels).compare(trace)}
    assert pose.build == "int8"
    assert 1e-4 < errors["rows"] < 0.04
    assert errors["logits"] < 0.06
    calls = {one.op: one.calls for one in profile.kernels if one.graph == "trunk"}
    assert calls["QLinearConv"] > 4 * calls["Conv"]
    other = hearsee.PoseEstimator(path, precision="int8", calibration=[one // 8 for one in samples])
    assert trace.first_divergence(other.trace(pixels))


def test_a_photo_that_cannot_be_read_is_left_out_of_the_calibration(tmp_path):
    path, bad = write_random(tmp_path / "model.onnx"), tmp_path / "missing.jpg"
    with pytest.warns(hearsee.HearseeWarning, match="missing.jpg.*calibrating without it"):
        assert hearsee.PoseEstimator(path, precision="int8", calibration=[bad, texture(64, 64)]).build == "int8"
    with pytest.raises(hearsee.MediaError, match="No such file"):
        hearsee.PoseEstimator(path, precision="int8", calibration=[bad, bad])


def test_a_warm_start_imports_no_graph_builder_and_no_video_decoder(red_finder, pose):
    code = "import hearsee, numpy, sys; hearsee.PoseEstimator(sys.argv[1], device='cpu').estimate(numpy.eye(9))"
    done = subprocess.run(
        [sys.executable, "-c", f"{code}; print(*sys.modules)", red_finder], capture_output=True, text=True
    )
    assert "hearsee.pose.estimator" in done.stdout
    assert not set(done.stdout.split()) & {"onnx", "av", "yaml", "pydantic", "huggingface_hub", "hearsee.graphs.tensor"}
