"""Each feature as a Python call, in hearsee and in its fastest peer. Run as a module, it times one of them.

A function here loads a model and gives a function of a path, whose result is a text or a count.
"""

import json
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from report import peak_megabytes

import hearsee

EXPORTS, THREADS = Path(__file__).parents[2] / ".cache/exports", 2
WHISPER, PIPER = "base", "en_US-ljspeech-medium"
SUPERTONIC, YOLO = EXPORTS / "models/supertonic_onnx", EXPORTS / "poses/yolo11n"
TWIN = EXPORTS / "models/yolo26_pose/xnnpack/yolo26_pose_n_xnnpack_fp32.pte"
ON_CPU = {"device": "cpu", "threads": THREADS}


def transcribe(**options):
    stt = hearsee.Transcriber(WHISPER, **ON_CPU)
    return lambda path: stt.transcribe(path, **options).text


def batch():
    stt = hearsee.Transcriber(WHISPER, **ON_CPU)
    return lambda path: " ".join(one.text for one in stt.stream_many(sorted(path.glob("*.mp3")), language="en"))


def live():
    stt = hearsee.Transcriber(WHISPER, **ON_CPU)

    def run(path):
        listener = hearsee.Listener(stt, language="en")
        return " ".join(one.text for one in listener.feed(np.fromfile(path, "<i2"), drafts=False) + listener.flush())

    return run


def openvino():
    import engines
    from corpus import read

    engine = engines.openvino(WHISPER, THREADS)
    return lambda path: engine(read(path), "en")


def faster_whisper(**options):
    """Batched for long audio."""
    from corpus import RATE, read
    from engines import converted
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    model = WhisperModel(converted("ct2", WHISPER), device="cpu", compute_type="int8", cpu_threads=THREADS)

    def run(path):
        runner = BatchedInferencePipeline(model) if len(samples := read(path)) > 30 * RATE else model
        return "".join(one.text for one in runner.transcribe(samples, **{"beam_size": 1} | options)[0])

    return run


def openvino_batch():
    one = openvino()
    return lambda path: " ".join(map(one, sorted(path.glob("*.mp3"))))


def speak(model):
    tts = hearsee.Speaker(model, **ON_CPU)
    return lambda path: round(tts.speak(path.read_text(), language="en").duration)


def supertonic_sdk():
    from compare_speech import sdk_for

    style = (sdk := sdk_for(SUPERTONIC, THREADS)).get_voice_style("F1")
    return lambda path: round(sdk.synthesize(path.read_text(), style, 8, lang="en")[0].size / sdk.sample_rate)


def piper():
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice

    fetch = partial(hf_hub_download, "rhasspy/piper-voices")
    voice = PiperVoice.load(*(fetch(f"en/en_US/ljspeech/medium/{PIPER}.onnx{end}") for end in ("", ".json")))
    return lambda path: round(sum(len(one.audio_float_array) / 22_050 for one in voice.synthesize(path.read_text())))


def poses(draw=False):
    estimator = hearsee.PoseEstimator(YOLO, **ON_CPU)

    def drawn(path):
        with hearsee.Overlay("drawn.mp4") as overlay:
            return sum(overlay.write(one) or len(one.people) for one in estimator.stream(path, images=True))

    return drawn if draw else lambda path: sum(len(one.people) for one in estimator.stream(path))


def ultralytics(draw=False):
    from pose_engines import Ultralytics

    model = Ultralytics(EXPORTS / "poses/yolo11n-openvino/yolo11n-pose_openvino_model", THREADS).model
    settings = {"stream": True, "verbose": False, "save": draw, "project": Path.cwd()}
    return lambda path: sum(len(one.boxes) for one in model(path, conf=0.25, **settings))


def program():
    methods = hearsee.Program(TWIN, **ON_CPU)
    return lambda path: len(methods[f"forward_{(image := np.load(path)).shape[-1]}"](image)[0])


def executorch():
    import torch
    from pose_engines import Xnnpack

    run = Xnnpack(TWIN, THREADS).program.run_method
    return lambda path: len(run(f"forward_{(image := np.load(path)).shape[-1]}", [torch.from_numpy(image)])[0])


def _copies(path, usual):
    return usual * (10 if "large" in path.name else 1)


def write_text(name):
    """An hour, and ten."""
    from .inputs import FOLDER

    talk = hearsee.Transcriber(WHISPER, **ON_CPU).transcribe(FOLDER / "talk-large.m4a", language="en", duration=60)

    def later(one, seconds):
        return replace(one, start=one.start + seconds, end=one.end + seconds)

    hours = [
        replace(later(one, 60 * minute), words=[later(word, 60 * minute) for word in one.words])
        for minute in range(600)
        for one in talk.segments
    ]
    return lambda path: hearsee.Transcript.of(hours[: _copies(path, len(hours) // 10)], 36_000).save("a", name)


def write_poses(name):
    """A crowd in 300 frames, and in 3,000."""
    from .inputs import FOLDER

    frame = next(hearsee.PoseEstimator(YOLO, **ON_CPU).stream(FOLDER / "pan-small.mp4"))

    def run(path):
        with hearsee.PoseWriter("a", name) as writer:
            for _ in range(_copies(path, 300)):
                writer.write(frame)

    return run


def write_audio(suffix):
    """A minute, and ten."""
    from .inputs import FOLDER

    samples = np.fromfile(FOLDER / "talk-large.pcm", "<i2") / np.float32(32_768)
    return lambda path: hearsee.Audio(np.resize(samples, _copies(path, 60 * 44_100)), 44_100, 0).save(f"a.{suffix}")


def timed(run, path):
    """Seconds, peak megabytes so far, and the result. Quick calls give the median of three."""
    times = []
    while len(times) < 3 and sum(times) < 2:
        began, result = time.perf_counter(), run(path)
        times.append(time.perf_counter() - began)
    return float(np.median(times)), peak_megabytes(), result


if __name__ == "__main__":
    name, options, small, large = json.loads(sys.argv[1])
    (call := globals()[name](**options))(Path(small))
    cold = time.time() - psutil.Process().create_time()
    print(json.dumps([cold, timed(call, Path(small)), timed(call, Path(large))]))
