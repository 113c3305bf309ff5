"""Photos and videos that tests make for themselves."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image
from pose_networks import SIDE

TICK = Fraction(1, 90_000)


def scene(*centres, size=(320, 192)):
    """Red squares on green, as large as the red finder needs them."""
    pixels, half = np.full((size[1], size[0], 3), (40, 120, 60), np.uint8), round(SIDE * max(size) / 640)
    for x, y in centres:
        pixels[round(y) - half : round(y) + half, round(x) - half : round(x) + half] = 255, 0, 0
    return pixels


def centres_of(people):
    return people.keypoint("left_elbow")[:, :2]


def texture(width, height, seed=0):
    small = np.random.default_rng(seed).integers(0, 256, (height // 9 + 2, width // 9 + 2, 3), np.uint8)
    return np.asarray(Image.fromarray(small).resize((width, height), Image.Resampling.BICUBIC))


def write_video(path, frames, times=None, *, codec="libx264", pixels="yuv420p", sound=None, edit=None, **options):
    """`sound` is a codec, for a tone that starts half a second after the first frame. `edit` changes the stream."""
    frames = list(frames)
    times = np.arange(len(frames)) / 10 if times is None else times
    with av.open(f"file:{path}", "w", container_options=options) as container:
        video = container.add_stream(codec, 10, width=frames[0].shape[1], height=frames[0].shape[0], pix_fmt=pixels)
        video.time_base = video.codec_context.time_base = TICK
        audio = sound and container.add_stream(sound, 48_000, layout="mono")
        if edit:
            edit(video)
        for one, time in zip(frames, times, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(one))
            frame.pts, frame.time_base = round(time / TICK), TICK
            container.mux(video.encode(frame))
        container.mux(video.encode())
        if audio:
            clock = np.arange(round((times[-1] - times[0]) * 48_000)) / 48_000
            tone = (0.5 * np.sin(2 * np.pi * 440 * clock) * (clock >= 0.5)).astype(np.float32)
            frame = av.AudioFrame.from_ndarray(tone[None], "flt", "mono")
            frame.sample_rate, frame.time_base, frame.pts = 48_000, Fraction(1, 48_000), round(times[0] * 48_000)
            container.mux([*audio.encode(frame), *audio.encode()])
    return path


def walk(count=12):
    """Two squares that pass each other, one above the other."""
    return [scene((50 + 18 * step, 52), (270 - 18 * step, 140)) for step in range(count)]


def decoded(path):
    with av.open(f"file:{path}") as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
