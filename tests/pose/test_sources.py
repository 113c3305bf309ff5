import json

import pytest
from bundles import SHARED, exported, manifest, write_bundle
from pictures import texture
from PIL import Image
from pose_networks import write_random

import hearsee
from hearsee.pose.options import ModelOptions
from hearsee.pose.yolo.metadata import from_yaml
from hearsee.pose.yolo.sources import HUB_IDS, find_network

PTE = exported("detector").read_bytes()
NAMES = {size: f"yolo26n_pose_{size}_xnnpack_fp32.pte" for size in (384, 512, 640)}


def sized(defaults):
    variants = [{"file": name, "precision": "fp32", "default": size in defaults} for size, name in NAMES.items()]
    return {"xnnpack/config.json": manifest("xnnpack", *variants)} | {f"xnnpack/{one}": PTE for one in NAMES.values()}


LAYOUTS = {
    "all default": sized(NAMES),
    "one default": sized([384]),
    "no manifest": dict.fromkeys(NAMES.values(), PTE),
    "a folder for each": {
        f"{size}/xnnpack/{file}": content
        for size, name in NAMES.items()
        for file, content in {"config.json": manifest("xnnpack", {"file": name}), name: PTE}.items()
    },
}


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_the_size_picks_the_file_of_a_bundle_with_one_for_each(tmp_path, files):
    write_bundle(tmp_path, files)
    for size, wanted in ((None, 640), (512, 512), (320, 640)):
        assert find_network(tmp_path, ModelOptions(size=size)).path.name == NAMES[wanted]


def test_the_default_model_comes_from_its_tag_and_states_its_licence_once(hub, tmp_path):
    name, published = "yolo26_pose_n_xnnpack_fp32.pte", SHARED / "manifests/yolo26_pose_xnnpack.config.json"
    own = published.read_bytes() if published.exists() else manifest("xnnpack", {"file": name}, license="agpl-3.0")
    Image.fromarray(texture(90, 60)).save(photo := tmp_path / "photo.png")
    refused = hub.python("-m", "hearsee", "pose", photo, check=False)
    assert refused.returncode == 1
    assert "HTTP 403" in refused.stderr
    assert "-m FOLDER" in refused.stderr
    hub.repository = HUB_IDS["yolo26n-pose"]
    hub.revisions["v0.9.0"] = "b" * 40, {"xnnpack/config.json": own, f"xnnpack/{name}": PTE}
    first = hub.python("-m", "hearsee", "pose", photo)
    assert "AGPL-3.0" in first.stderr
    assert json.loads(first.stdout)["people"]["scores"]
    hub.requests.clear()
    second = hub.python("-m", "hearsee", "pose", photo)
    assert (second.stdout, second.stderr, hub.requests) == (first.stdout, "", [])
    assert "Removed" in hub.python("-m", "hearsee", "models", "remove", "yolo26n-pose").stdout


def test_a_pytorch_file_gets_the_export_command():
    with pytest.raises(
        hearsee.ModelError, match=r"yolo export 'model=my runs/best.pt' format=onnx`, and pass my runs/best.onnx"
    ):
        hearsee.PoseEstimator("my runs/best.pt")
    with pytest.raises(hearsee.ModelError, match=r"yolo export model=yolo11s-pose\.pt format=onnx"):
        hearsee.PoseEstimator("yolo11s-pose")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "not a whole ONNX file"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer"),
        (lambda path: path.unlink(), "no such file"),
        (lambda path: write_random(path, task="detect"), "a detect model"),
        (lambda path: write_random(path, kpt_shape=[12, 3]), r"12 keypoints of 3 values: it gives \[1, 56, 320\]"),
        (lambda path: write_random(path, names="__import__('os').abort()"), "not a Python literal"),
    ],
)
def test_a_file_that_is_no_pose_model_is_refused_by_cause(tmp_path, spoil, message):
    spoil(path := write_random(tmp_path / "model.onnx"))
    with pytest.raises(hearsee.ModelError, match=f"model.onnx: .*{message}"):
        hearsee.PoseEstimator(path)


def test_another_kind_of_program_is_refused():
    with pytest.raises(hearsee.ModelError, match="is not a pose model"):
        hearsee.PoseEstimator(exported("image_xnnpack"))


def test_classes_and_keypoints_get_their_names_from_the_metadata(tmp_path):
    names = ["left_hip", "left_knee", "left_ankle", "tail"]
    path = write_random(tmp_path / "a.onnx", classes=2, keypoints=(4, 3), names={0: "cat", 1: 7}, kpt_names={0: names})
    people = hearsee.PoseEstimator(path).estimate(texture(64, 64), threshold=0)
    assert (people.class_names, list(people.keypoint_names), list(people.angles)) == (
        ("cat", "7"),
        names,
        ["left_knee"],
    )


def test_metadata_beside_an_executorch_export_is_read_and_cannot_run_code(tmp_path):
    (path := tmp_path / "metadata.yaml").write_text(
        "task: pose\nnames:\n  0: Läufer\nkpt_shape:\n- 17\n- 3\n", "utf-8-sig"
    )
    (tmp_path / "model.pte").write_bytes(PTE)
    assert hearsee.PoseEstimator(tmp_path, size=64).estimate(texture(64, 64)).class_names == ("Läufer",)
    path.write_text("names: !!python/object/apply:os.abort []")
    with pytest.raises(hearsee.ModelError, match="not valid YAML"):
        from_yaml(path)


@pytest.mark.parametrize(
    "options",
    [
        {"size": 500},
        {"size": "640"},
        {"precision": "int8"},
        {"calibration": "a.jpg"},
        {"device": "gpu", "precision": "int8"},
    ],
)
def test_wrong_options_are_refused(red_finder, options):
    with pytest.raises(hearsee.OptionError):
        hearsee.PoseEstimator(red_finder, **options)
