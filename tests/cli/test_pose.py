import csv
import json
import signal
import subprocess
import sys

import pytest
from pictures import decoded, scene, walk, write_video
from PIL import Image


@pytest.fixture
def run(red_finder, pose, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in/deep").mkdir(parents=True)
    for name, centres in {
        "in/000042.png": [(84, 60)],
        "in/deep/000042.png": [],
        "=1+1.png": [(84, 60), (204, 140)],
    }.items():
        Image.fromarray(scene(*centres)).save(name)
    write_video(tmp_path / "walk.mp4", walk(), sound="aac")
    command = [sys.executable, "-m", "hearsee", "pose", "-m", red_finder, "--device", "cpu"]
    return lambda *arguments: subprocess.run([*command, *arguments], capture_output=True, text=True)


def test_a_photo_gives_json_with_the_names_of_the_attributes(run, pose):
    done = run("in/000042.png", "--draw", "out.jpg", "--trace", "trace.npz")
    found, people = json.loads(done.stdout), pose.estimate("in/000042.png")
    assert (done.stderr, found["source"], found["time"], found["width"]) == ("", "in/000042.png", None, 320)
    assert found["people"]["boxes"] == people.boxes.tolist()
    assert found["people"]["keypoints"][0][3] == pytest.approx(people.keypoints[0, 3], abs=0.006)
    assert (found["people"]["angles"]["left_elbow"], found["people"]["angles"]["right_knee"]) == ([90], [None])
    assert Image.open("out.jpg").format == "JPEG"


def test_a_video_gives_a_line_for_each_frame_and_a_drawing(run):
    lines = [json.loads(line) for line in run("walk.mp4", "--smooth", "--draw", "out.mp4").stdout.splitlines()]
    assert [(one["time"], sorted(one["people"]["ids"])) for one in lines] == [(n / 10, [1, 2]) for n in range(12)]
    assert len(decoded("out.mp4")) == 12


def test_csv_has_a_row_for_each_person_and_no_formula(run):
    run("=1+1.png", "walk.mp4", "-o", "out.csv")
    with open("out.csv", newline="") as file:  # noqa: PTH123
        rows = list(csv.DictReader(file))
    assert [(one["source"], one["time"]) for one in rows[1:3]] == [("./=1+1.png", ""), ("walk.mp4", "0.0")]
    assert (len(rows), rows[0]["left_elbow_angle"], rows[0]["right_knee_angle"]) == (26, "90.0", "")
    assert float(rows[0]["left_elbow_x"]) == float(rows[0]["x1"]) + 48


def test_coco_results_are_one_list(run):
    [result] = json.loads(run("in/**", "--format", "coco").stdout)
    assert (result["image_id"], result["category_id"], result["bbox"]) == (42, 1, [36, 12, 96, 96])
    assert len(result["keypoints"]) == 51
    assert json.loads(run("in/deep", "--format", "coco").stdout) == []


def test_a_bad_file_does_not_stop_the_rest_and_drawings_keep_apart(run, tmp_path):
    (tmp_path / "in/000001.jpg").write_text("no photo")
    done = run("in/**", "walk.mp4", "--draw", "drawn")
    assert (done.returncode, len(done.stdout.splitlines())) == (1, 14)
    assert [line.split(": ")[1] for line in done.stderr.splitlines()] == [
        "in/000001.jpg",
        "4 inputs",
    ]
    drawn = sorted(str(one.relative_to(tmp_path / "drawn")) for one in (tmp_path / "drawn").rglob("*.*"))
    assert drawn == ["in/000042.png", "in/deep/000042.png", "walk.mp4"]
    (tmp_path / "drawn/walk.mp4").write_text("mine")
    assert "walk.mp4: has been edited" in run("in/**", "walk.mp4", "--draw", "drawn", "--smooth").stderr
    assert (tmp_path / "drawn/walk.mp4").read_text() == "mine"


def test_into_a_folder_each_input_has_its_own_results_and_a_rerun_skips_them(run, tmp_path):
    arguments = ["in/**", "walk.mp4", "-o", "out/", "--format", "csv", "--draw", "out/"]
    assert "3 inputs: 3 done" in run(*arguments).stderr
    assert (tmp_path / "out/walk.csv").read_text() == run("walk.mp4", "--format", "csv").stdout
    Image.fromarray(scene((84, 60))).save("in/deep/000042.png")
    assert "1 done, 2 unchanged" in run(*arguments).stderr
    assert len((tmp_path / "out/in/deep/000042.csv").read_text().splitlines()) == 2
    assert len(list((tmp_path / "out").rglob("*.*"))) == 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["in", "--draw", "in", "--overwrite"], "is the input"),
        (["walk.mp4", "-o", "walk.mp4", "--format", "csv"], "is the input"),
        (["walk.mp4", "--draw", "out.jpg"], "must end in .mp4"),
        (["in/**", "--draw", "out.jpg"], "name a folder"),
        (["walk.mp4", "-o", "out.mp4"], "--draw"),
        (["missing.jpg"], "No such file"),
        (["camera:99"], "no such camera"),
        (["walk.mp4", "--threshold", "25"], "from 0 to 1"),
    ],
)
def test_a_mistake_is_one_line_and_changes_no_file(run, tmp_path, arguments, message):
    before = {one: one.read_bytes() for one in tmp_path.rglob("*.*")}
    done = run(*arguments)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert message in done.stderr
    assert {one: one.read_bytes() for one in tmp_path.rglob("*.*")} == before


def test_verify_says_whether_the_model_agrees_with_its_file(run):
    passed, failed = run("in", "--verify"), run("in/deep", "--verify")
    assert (passed.returncode, passed.stdout[:6], failed.returncode, failed.stdout[:6]) == (0, "passed", 1, "failed")


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_ctrl_c_ends_a_camera_and_keeps_its_outputs(run, red_finder):
    script = """import av, hearsee.cli, hearsee.media.camera as camera
camera.open_camera = lambda name: av.open("testsrc=size=160x120:rate=30,realtime", format="lavfi")
hearsee.cli.main()"""
    arguments = ["pose", "camera", "-m", red_finder, "--device", "cpu", "--draw", "live.mp4"]
    with subprocess.Popen([sys.executable, "-c", script, *arguments], stdout=subprocess.PIPE) as process:
        lines = [process.stdout.readline() for _ in range(5)]
        process.send_signal(signal.SIGINT)
        lines += process.stdout.readlines()
    assert (process.returncode, len(decoded("live.mp4"))) == (0, len(lines))
