import gc
import io
import socket
import wave
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import RATE, noise, read, speech, write_media

from hearsee import HearseeWarning, MediaError
from hearsee.media.audio import AudioReader
from hearsee.media.mono import mix

pytestmark = pytest.mark.filterwarnings("error::hearsee.HearseeWarning")  # whole files give none


class Pipe:
    def __init__(self, content):
        self.read = io.BytesIO(content).read


def beep_at(seconds, length, rate=RATE):
    time = np.arange(length * rate) / rate
    return np.sin(2 * np.pi * 440 * time) * ((seconds <= time) & (time < seconds + 0.5)) * 0.5


def onset(samples):
    return np.flatnonzero(np.abs(samples) > 0.2)[0] / RATE


def test_wav_samples_equal_those_of_the_standard_library(tmp_path):
    path = write_media(tmp_path / "a.wav", noise(12, 0.1), "pcm_s16le")
    with wave.open(str(path)) as file:
        expected = np.frombuffer(file.readframes(10**6), "<i2") / 32768
    np.testing.assert_array_equal(read(path), expected)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp3", "libmp3lame"), ("a.mp4", "aac"), ("a.ogg", "libopus"), ("a.mkv", "flac"), ("a.ts", "mp2")],
)
@pytest.mark.parametrize(
    "opened", [lambda path: path, lambda path: io.BytesIO(path.read_bytes()), lambda path: Pipe(path.read_bytes())]
)
def test_paths_file_objects_and_pipes_keep_time(tmp_path, name, codec, opened):
    samples = read(opened(write_media(tmp_path / name, beep_at(7, 12, 48_000), codec, 48_000)))
    assert onset(samples) == pytest.approx(7, abs=0.05)
    assert len(samples) / RATE == pytest.approx(12, abs=0.1)


@pytest.mark.parametrize("name", ["late.mkv", "late.mp4"])
def test_audio_that_starts_late_is_on_the_containers_clock(tmp_path, name):
    path = write_media(tmp_path / name, beep_at(1, 3), "aac", start=5, video_seconds=9)
    assert onset(read(path)) == pytest.approx(6, abs=0.08)


def test_the_sample_rate_may_change_mid_file(tmp_path):
    parts = [write_media(tmp_path / f"{rate}.aac", beep_at(1, 3, rate), "aac", rate) for rate in (48_000, 22_050)]
    samples = read(io.BytesIO(b"".join(part.read_bytes() for part in parts)))
    assert onset(samples[3 * RATE :]) == pytest.approx(1, abs=0.15)
    assert len(samples) / RATE == pytest.approx(6, abs=0.2)


@pytest.mark.parametrize("gains", [[1, -1], [0, 1], [1, 1], [0, 0, 0, 1, 0, 0], [0, 0, 0, 0, 0, 0, 0, 1]])
def test_any_wiring_of_channels_gives_the_mono_signal(tmp_path, gains):
    voice = speech([1, 2, 3])[0]
    mixed = read(write_media(tmp_path / "a.wav", np.outer(gains, voice), "pcm_f32le"))
    np.testing.assert_allclose(mixed, voice, atol=1e-4)


@given(st.lists(st.floats(-1, 1), min_size=2, max_size=8))
def test_copies_of_one_signal_mix_to_the_level_of_the_loudest(gains):
    signal = noise(0.05, 0.1)
    mixed = mix(np.outer(gains, signal).astype(np.float32), np.ones(len(gains)))
    assert mixed.std() == pytest.approx(np.abs(gains).max() * signal.std(), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.wav", "pcm_s16le"),
        ("a.flac", "flac"),
        ("a.mp3", "libmp3lame"),
        ("a.ogg", "libopus"),
        ("a.mkv", "aac"),
        ("a.mp4", "aac"),
    ],
)
def test_a_truncated_file_gives_the_good_part_and_says_where_it_ends(tmp_path, name, codec):
    options = {"movflags": "frag_keyframe+empty_moov"} if name == "a.mp4" else None
    path = write_media(tmp_path / name, noise(20, 0.1), codec, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.warns(HearseeWarning, match=r"ends at 00:00:(08|09|10)"):
        samples = read(path)
    assert 8 < len(samples) / RATE < 11


def test_damage_is_reported_and_does_not_shift_later_times(tmp_path):
    path = write_media(tmp_path / "a.mp4", beep_at(15, 20) + noise(20, 0.02), "aac")
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 4000] = np.random.default_rng(0).bytes(4000)
    path.write_bytes(content)
    with pytest.warns(HearseeWarning, match=r"damaged or missing at 00:00:(09|10)"):
        samples = read(path)
    assert 12 + onset(samples[12 * RATE :]) == pytest.approx(15, abs=0.05)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "directory|denied"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_text("Minutes of the meeting\n" * 50), "not audio or video"),
        (lambda path: write_media(path, np.zeros(1), None, video_seconds=1), "has no audio track"),
    ],
)
def test_what_is_not_audio_is_refused_in_one_line(tmp_path, make, cause):
    make(tmp_path / "talk.mp4")
    with pytest.raises(MediaError, match=rf"^[^\n]*talk\.mp4: [^\n]*({cause})[^\n]*$"):
        read(tmp_path / "talk.mp4")


@pytest.mark.parametrize("name", ["réunion 会议.wav", "-dash.wav", "http:talk.wav", "concat:a|b.wav", "100%d.wav"])
def test_odd_names_open_as_files(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_media(name, beep_at(0, 1), "pcm_s16le", format="wav")
    assert len(read(name)) == RATE


def test_a_playlist_cannot_make_ffmpeg_connect(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (tmp_path / "a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n")
        with pytest.raises(MediaError):
            read(tmp_path / "a.m3u8")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "aac"), ("a.ogg", "libopus"), ("a.flac", "flac")])
def test_a_stretch_that_the_demuxer_skips_is_reported_and_keeps_its_length(tmp_path, name, codec):
    path = write_media(tmp_path / name, beep_at(50, 60) + noise(60, 0.02), codec)
    content = bytearray(path.read_bytes())
    content[len(content) // 3 : len(content) * 3 // 5] = bytes(len(content) * 3 // 5 - len(content) // 3)
    path.write_bytes(content)
    with pytest.warns(HearseeWarning, match=r"damaged or missing at 00:00:(1[89]|20)"):
        samples = read(path)
    assert 45 + onset(samples[45 * RATE :]) == pytest.approx(50, abs=0.1)


def test_a_tag_that_is_not_utf8_does_not_matter(tmp_path):
    content = write_media(tmp_path / "a.wav", beep_at(0, 1), "pcm_s16le").read_bytes()
    assert b"Lavf" in content
    assert len(read(io.BytesIO(content.replace(b"Lavf", b"caf\xe9")))) == RATE


@pytest.mark.parametrize(
    ("failure", "raised"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(5, "I/O"), MediaError)]
)
def test_a_failure_inside_a_read_reaches_the_caller(tmp_path, failure, raised):
    pipe = Pipe(write_media(tmp_path / "a.wav", noise(40, 0.1), "pcm_s16le").read_bytes()[:900_000])
    read_on = pipe.read

    def failing(size):
        if not (content := read_on(size)):
            raise failure
        return content

    pipe.read = failing
    with pytest.raises(raised):
        read(pipe)


def test_a_reader_is_freed_without_waiting_for_the_collector(tmp_path):
    gc.disable()
    try:
        with AudioReader(write_media(tmp_path / "a.flac", beep_at(0, 1), "flac"), RATE) as reader:
            list(reader)
        watched, reader = weakref.ref(reader), None
        assert watched() is None
    finally:
        gc.enable()
