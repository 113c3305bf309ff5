"""hearsee and its peers behind one interface, each in a process of its own, so that no idle thread pool spins."""

import multiprocessing
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np


class Hearsee:
    def __init__(self, model, threads, **options):
        import hearsee

        self.estimator = hearsee.PoseEstimator(model, device="cpu", threads=threads, **options)

    def prepared(self, pixels):
        return pixels

    def photo(self, image, threshold=0.25):
        people = self.estimator.estimate(image, threshold=threshold)
        return people.boxes, people.scores, people.keypoints

    def many(self, source):
        return sum(1 for _ in self.estimator.stream(source))


class Ultralytics:
    """Beside another runtime, PyTorch gets one thread: with two, it and the runtime spin against each other."""

    def __init__(self, model, threads, float32=False):
        import torch
        from ultralytics import YOLO

        if float32:
            from openvino import Core

            plain = Core.compile_model
            Core.compile_model = lambda core, *given, config, **others: plain(
                core, *given, config=config | {"INFERENCE_PRECISION_HINT": "f32"}, **others
            )
        self.model = YOLO(model, task="pose")
        self.model(np.zeros((64, 64, 3), np.uint8), verbose=False)  # the first call sets its own number of threads
        torch.set_num_threads(threads if Path(model).suffix == ".pt" else 1)

    def prepared(self, pixels):
        return np.ascontiguousarray(pixels[..., ::-1])

    def photo(self, image, threshold=0.25):
        result = self.model(image, conf=threshold, verbose=False)[0]
        return result.boxes.xyxy.numpy(), result.boxes.conf.numpy(), result.keypoints.data.numpy()

    def many(self, source):
        return sum(1 for _ in self.model(source, conf=0.25, stream=True, verbose=False))


class Xnnpack(Hearsee):
    """A bundle's file on ExecuTorch's runtime, with OpenCV for the letterbox."""

    def __init__(self, model, threads):
        from executorch.extension.pybindings import portable_lib

        portable_lib._unsafe_reset_threadpool(threads)
        self.program, self.canvas = portable_lib._load_for_executorch(str(model)), np.empty((1, 3, 640, 640), "f")

    def photo(self, image, threshold=0.25):
        import cv2
        import torch

        ratio = 640 / max(image.shape)
        small = cv2.resize(image, None, fx=ratio, fy=ratio)
        (height, width), (top, left) = small.shape[:2], (640 - np.array(small.shape[:2])) // 2
        self.canvas.fill(114 / 255)
        np.multiply(
            small.transpose(2, 0, 1), np.float32(1 / 255), self.canvas[0, :, top : top + height, left : left + width]
        )
        outputs = self.program.run_method("forward_640", [torch.from_numpy(self.canvas)], clone_outputs=False)
        boxes, scores, keypoints = (one.numpy()[outputs[1].numpy() > threshold] for one in outputs)
        keypoints[..., :2] = (keypoints[..., :2] - (left, top)) / ratio
        return (boxes - (left, top) * 2) / ratio, scores, keypoints


def _serve(pipe, kind, arguments, options):
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    engine = kind(*arguments, **options)
    with suppress(EOFError):
        while request := pipe.recv():
            pipe.send(request[0](engine, *request[1:]))


class Worker:
    def __init__(self, kind, *arguments, **options):
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        context.Process(target=_serve, args=(theirs, kind, arguments, options), daemon=True).start()
        theirs.close()

    def __call__(self, job, *arguments):
        self._pipe.send((job, *arguments))
        return self._pipe.recv()


def found(engine, paths, threshold):
    return [engine.photo(one, threshold) for one in paths]


def seconds_a_photo(engine, images, threshold):
    images = [engine.prepared(one) if isinstance(one, np.ndarray) else one for one in images]
    engine.photo(images[0], threshold)
    began = time.perf_counter()
    found(engine, images, threshold)
    return (time.perf_counter() - began) / len(images)


def seconds_a_frame(engine, source):
    began = time.perf_counter()
    count = engine.many(source)
    return (time.perf_counter() - began) / count
