"""Holds hearsee, on each export, against Ultralytics on the weights that it came from, with rectangular input."""

import argparse
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from poses import ASSETS, EXPORTS, TRAINED, YOLO, exported
from ultralytics.nn.autobackend import AutoBackend

import hearsee

TWIN_PEOPLE = 10

AutoBackend.warmup = lambda *_, **__: None  # it imports torchvision, which CI cannot


def photos(size, is_scaled):
    """Scaling differs from OpenCV's by a level here and there, so the strict test is on photos that need none."""
    for path in sorted(ASSETS.glob("*.jpg")):
        image = Image.open(path)
        if not is_scaled:
            image.thumbnail(size[::-1])
            image = image.crop(
                (0, 0, image.width - 3 * (image.width < size[1]), image.height - 3 * (image.height < size[0]))
            )
        yield np.asarray(image)


def largest_gaps(folder, name, device, is_scaled):
    """In pixels of the network's input, and in scores."""
    (network, _, arguments), path = EXPORTS[name], exported(folder, name)
    ours, theirs = hearsee.PoseEstimator(path, device=device, precision="float32"), YOLO(next(path.parent.glob("*.pt")))
    assert ours.build == "float32", "it was not rewritten"
    is_trained, gaps = network == TRAINED, []
    limits = (0.25, 300) if is_trained else (0, TWIN_PEOPLE)
    settings = {"imgsz": arguments.get("imgsz", 640), "verbose": False}
    settings |= {"nms": False} if arguments.get("nms") is False and "format" not in arguments else {}
    for pixels in photos(np.broadcast_to(settings["imgsz"], 2).tolist(), is_scaled):
        found = ours.estimate(pixels, threshold=limits[0], max_people=limits[1] * 3)
        expected = theirs(pixels[..., ::-1].copy(), conf=limits[0], max_det=limits[1], **settings)[0]
        assert len(expected) > 0
        assert not is_trained or len(found) == len(expected), f"{len(found)} people, not {len(expected)}"
        # An NMS-free head may give a cell again for its second class. For hearsee that is one person.
        expected = expected[np.unique(expected.boxes.xyxy.numpy(), axis=0, return_index=True)[1].tolist()]
        places = np.concatenate([found.boxes, found.keypoints[..., :2].reshape(len(found), -1)], 1)
        for box, points in zip(expected.boxes.data.numpy(), expected.keypoints.xy.numpy(), strict=True):
            distances = np.abs(places - [*box[:4], *points.ravel()]).max(1)
            nearest = (distances + 1e3 * (found.classes != box[5])).argmin()
            gaps.append((distances[nearest] * ours.size / max(pixels.shape), abs(found.scores[nearest] - box[4])))
    return np.max(gaps, 0)


def main():
    names = [name for name in EXPORTS if "openvino" not in name]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", default=names, choices=names)
    parser.add_argument("--device", default="cpu")
    arguments, failures = parser.parse_args(), 0
    for name in arguments.models:
        for is_scaled in (False, True)[: 1 + (EXPORTS[name][0] == TRAINED)]:  # random weights would amplify a level
            pixels, score = largest_gaps(arguments.folder, name, arguments.device, is_scaled)
            bounds = (3, 1e-2) if is_scaled or "half" in name else (0.1, 1e-4)
            failures += (is_wrong := not (pixels <= bounds[0] and score <= bounds[1]))
            label = name + ", scaled" * is_scaled
            print(f"{label:30}{pixels:8.3f} pixels{score:9.5f} in scores{'  WRONG' * is_wrong}", flush=True)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
