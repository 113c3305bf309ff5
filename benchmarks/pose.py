"""`hearsee.PoseEstimator` beside Ultralytics and ExecuTorch, end to end, on the same weights and threads.

The engines take turns, so that a slow spell of the machine falls on all. A ratio is the median of the rounds' ratios.
"""

import argparse
import contextlib
import io
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image
from pose_engines import Hearsee, Ultralytics, Worker, Xnnpack, found, seconds_a_frame, seconds_a_photo
from report import Targets, table

from hearsee.media.picture import Timing
from hearsee.media.video import VideoReader
from hearsee.media.video_output import video_file

ROOT = Path(__file__).parents[1]
POSES, TWIN = ROOT / ".cache/exports/poses", ROOT / ".cache/exports/models/yolo26_pose"
OURS, FASTEST = POSES / "yolo11n", ("ONNX Runtime", "OpenVINO", "OpenVINO, float32")
FIRST_BUSY_FRAME, SETTLING_SECONDS = 600, 0.2
PEER_SCRIPT = "import sys; from ultralytics import YOLO; print(YOLO(sys.argv[1])(sys.argv[2])[0].keypoints.data)"


def write_clip(data, path, size, count):
    """From a part of the sample video that has people in it. Gives a few of the frames."""
    with (
        VideoReader(str(data / "people.mp4"), 1) as reader,
        video_file(path, size, Timing(Fraction(30), None), None, 2) as video,
    ):
        frames = []
        for number, picture in enumerate(itertools.islice(reader, FIRST_BUSY_FRAME, FIRST_BUSY_FRAME + count)):
            video.write(pixels := np.asarray(Image.fromarray(picture.pixels()).resize(size)), number / 30)
            frames += [pixels] * (number % 10 == 0)
        video.finish(is_whole=True)
    return frames


def race(workers, rounds, job, *arguments):
    """Each worker's seconds in each round."""
    times = {name: [] for name in workers}
    for number, (name, worker) in itertools.product(range(rounds + 1), workers.items()):
        time.sleep(SETTLING_SECONDS)
        times[name] += [worker(job, *arguments)] * bool(number)  # the first round warms up
    return times


def ratio(times, peers, own):
    fastest = min(peers, key=lambda name: statistics.median(times[name]))
    return statistics.median(theirs / ours for theirs, ours in zip(times[fastest], times[own], strict=True))


def keypoint_map(data, paths, results):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    rows = [
        {"image_id": int(path.stem), "category_id": 1, "score": float(score), "keypoints": points.ravel().tolist()}
        for path, (_, scores, keypoints) in zip(paths, results, strict=True)
        for score, points in zip(scores, keypoints, strict=True)
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(data / "annotations.json")
        scoring = COCOeval(truth, truth.loadRes(rows), "keypoints")
        scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    return 100 * scoring.stats[0]


def accuracy(data, workers, threads, targets):
    paths = sorted((data / "images").glob("*.jpg"))
    scores = {name: keypoint_map(data, paths, worker(found, paths, 0.001)) for name, worker in workers.items()}
    halves = paths[::2], paths[1::2]
    crossed = [
        Worker(Hearsee, OURS, threads, precision="int8", calibration=other)(found, own, 0.001)
        for own, other in (halves, halves[::-1])
    ]
    scores[held_out := "hearsee int8, each half calibrated on the other"] = keypoint_map(
        data, [*halves[0], *halves[1]], [*crossed[0], *crossed[1]]
    )
    table(["Engine", "Keypoint mAP"], [[name, f"{score:.2f}"] for name, score in scores.items()])
    targets.at_most("mAP points below Ultralytics", scores["PyTorch"] - scores["hearsee"], 0.5)
    targets.at_most("the same in int8", scores["PyTorch"] - scores[held_out], 1.5)


def speed(data, workers, rounds, scratch, targets):
    frames = write_clip(data, scratch / "720p.mp4", (1280, 720), 100)
    write_clip(data, scratch / "4k.mp4", (3840, 2160), 30)
    photos = sorted((data / "images").glob("*.jpg"))
    Image.open(photos[0]).resize((4032, 3024)).save(scratch / "phone.jpg", quality=92)
    works = {
        "720p frames as arrays": (seconds_a_photo, frames, 0.25),
        "720p video": (seconds_a_frame, str(scratch / "720p.mp4")),
        "4K video": (seconds_a_frame, str(scratch / "4k.mp4")),
        "A folder of COCO photos": (seconds_a_frame, str(data / "images")),
        "A 12-megapixel JPEG": (seconds_a_photo, [str(scratch / "phone.jpg")] * 2, 0.25),
    }
    rows, ours = [], [name for name in workers if name.startswith("hearsee")]
    for work, job in works.items():
        times = race(workers, rounds if "720p" in work else -(-rounds // 3), *job)
        ratios = [ratio(times, ["PyTorch"], "hearsee"), *(ratio(times, FASTEST, own) for own in ours)]
        rows.append([work, *(f"{statistics.median(one) * 1e3:.1f}" for one in times.values())])
        rows[-1] += [f"{one:.2f}x" for one in ratios]
        if "720p" in work:
            bounds = 3, 2 if "video" in work else 1.5, 2
            for name, value, bound in zip(
                ["PyTorch", "the fastest", "the fastest, in int8"], ratios, bounds, strict=False
            ):
                targets.at_least(f"{work}, beside {name}", value, bound)
    table(["Milliseconds a picture", *workers, "Beside PyTorch", *(f"{one} beside the fastest" for one in ours)], rows)


def twin(data, threads, rounds, scratch, targets):
    frames = write_clip(data, scratch / "twin.mp4", (1280, 720), 1) * 10
    workers = {
        "hearsee": Worker(Hearsee, TWIN, threads),
        "XNNPACK": Worker(Xnnpack, next(TWIN.rglob("*.pte")), threads),
    }
    threshold = float(workers["hearsee"](found, frames[:1], 0)[0][1][19:21].mean())
    assert len(workers["hearsee"](found, frames[:1], threshold)[0][1]) == 20
    times = race(workers, 2 * rounds, seconds_a_photo, frames, threshold)
    table(list(times), [[f"{statistics.median(one) * 1e3:.1f} ms" for one in times.values()]])
    targets.at_least("YOLO26 twin, beside XNNPACK", ratio(times, ["XNNPACK"], "hearsee"), 3)


def whole_command(data):
    photo, times = data / "images/000000197388.jpg", {"hearsee pose": [], "A script with Ultralytics": []}
    commands = ["-m", "hearsee", "pose", photo, "-m", OURS], ["-c", PEER_SCRIPT, POSES / "yolo11n-pose.pt", photo]
    for _, (its, command) in itertools.product(range(5), zip(times.values(), commands, strict=True)):
        began = time.perf_counter()
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
        its.append(time.perf_counter() - began)
    table(list(times), [[f"{statistics.median(one):.2f} s" for one in times.values()]])


def main():
    parts = ["twin", "accuracy", "speed", "command"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data/pose")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    data, threads, targets = arguments.data, arguments.threads, Targets()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])  # Ultralytics has no option for its runtimes
    with tempfile.TemporaryDirectory() as scratch:
        if "twin" in arguments.parts:
            twin(data, threads, arguments.rounds, Path(scratch), targets)
        if {"accuracy", "speed"} & set(arguments.parts):
            openvino = POSES / "yolo11n-openvino/yolo11n-pose_openvino_model"
            workers = {
                "hearsee": Worker(Hearsee, OURS, threads),
                "hearsee int8": Worker(Hearsee, OURS, threads, precision="int8", calibration=data / "people.mp4"),
                "PyTorch": Worker(Ultralytics, POSES / "yolo11n-pose.pt", threads),
                "ONNX Runtime": Worker(Ultralytics, POSES / "yolo11n-dynamic/yolo11n-pose.onnx", threads),
                "OpenVINO": Worker(Ultralytics, openvino, threads),
                "OpenVINO, float32": Worker(Ultralytics, openvino, threads, float32=True),
            }
        if "accuracy" in arguments.parts:
            accuracy(data, workers, threads, targets)
        if "speed" in arguments.parts:
            speed(data, workers, arguments.rounds, Path(scratch), targets)
    if "command" in arguments.parts:
        whole_command(data)
    targets.finish()


if __name__ == "__main__":
    main()
