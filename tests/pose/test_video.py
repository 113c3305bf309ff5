import gc
import threading
import time
import weakref
from fractions import Fraction

import av
import numpy as np
import pytest
from pictures import centres_of, decoded, scene, walk, write_video
from PIL import Image
from pose_networks import HIDDEN
from support import read, silence, write_media

import hearsee
from hearsee.media.video import VideoPicture

UNEVEN = [0, 0.04, 0.05, 0.3, 0.9, 0.93, 1.5]


def draw(pose, source, target):
    with hearsee.Overlay(target) as overlay:
        for frame in pose.stream(source, images=True):
            overlay.write(frame)
    return target


@pytest.mark.parametrize("threads", [1, 2])
def test_frames_come_in_order_with_stable_ids_and_each_video_starts_afresh(red_finder, tmp_path, threads):
    path = write_video(tmp_path / "walk: 1.mp4", walk())
    frames = list(hearsee.PoseEstimator(red_finder, threads=threads).stream([path, scene((84, 60)), path]))
    assert [one.index for one in frames] == [*range(12), 0, *range(12)]
    assert frames.pop(12).people.ids is None
    for frame in frames:
        expected = [(50 + 18 * frame.index, 52), (270 - 18 * frame.index, 140)]
        upper_first = frame.people[np.argsort(centres_of(frame.people)[:, 1])]
        assert np.abs(centres_of(upper_first) - expected).max() <= 4
        assert upper_first.ids.tolist() == frames[0].people[np.argsort(centres_of(frames[0].people)[:, 1])].ids.tolist()


@pytest.mark.parametrize("times", [UNEVEN, np.arange(30) / 211.22], ids=["uneven", "211.22 fps"])
def test_each_frame_has_its_own_time_also_in_the_drawing(pose, tmp_path, times):
    path = write_video(tmp_path / "in.mp4", [scene((84, 60))] * len(times), times)
    assert [one.time for one in pose.stream(path)] == pytest.approx(times, abs=1e-4)
    assert [time for time, _ in decoded(draw(pose, path, tmp_path / "out.mp4"))] == pytest.approx(times, abs=1e-4)


def test_times_go_on_where_files_were_joined(pose, tmp_path):
    part = write_video(tmp_path / "part.ts", [scene()] * 20, 7 + np.arange(20) / 10, sound="mp2").read_bytes()
    (tmp_path / "joined.ts").write_bytes(part * 2)
    assert [one.time for one in pose.stream(tmp_path / "joined.ts")] == pytest.approx(np.arange(40) / 10, abs=0.02)
    loud = np.abs(read(draw(pose, tmp_path / "joined.ts", tmp_path / "out.mp4"))) > 0.25
    assert 2.2 + loud[35_200:].argmax() / 16_000 == pytest.approx(2.5, abs=0.04)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_coordinates_are_those_of_the_video_as_it_is_shown(pose, tmp_path, turns, mirrored):
    shown = scene((84, 60))
    stored = np.rot90(shown[:, ::-1] if mirrored else shown, -turns)
    path = write_video(
        tmp_path / "a.mp4", [stored] * 2, edit=lambda one: one.set_display_rotation(90 * turns, hflip=mirrored)
    )
    frame = next(pose.stream(path, images=True))
    assert (frame.width, frame.height, centres_of(frame.people).tolist()) == (320, 192, [[84, 60]])
    assert np.abs(frame.image - shown.astype(int)).mean() < 3


def test_wide_pixels_and_ten_bit_colour_are_shown_as_a_player_would(pose, tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = write_video(tmp_path / "a.mp4", [scene((84, 60))[:, ::2]] * 2, pixels="yuv420p10le", edit=widen)
    frame = next(pose.stream(path))
    assert (frame.width, centres_of(frame.people).tolist()) == (320, [[84, 60]])


def test_an_animated_gif_is_a_video(pose, tmp_path):
    first, *others = map(Image.fromarray, walk(3))
    first.save(tmp_path / "a.gif", save_all=True, append_images=others, duration=200)
    assert [(one.time, len(one.people)) for one in pose.stream(tmp_path / "a.gif")] == [(0, 2), (0.2, 2), (0.4, 2)]


def test_a_video_that_is_cut_short_gives_its_good_part_and_says_so(pose, tmp_path):
    path = write_video(tmp_path / "a.mp4", walk() * 4, codec="mjpeg", pixels="yuvj420p", movflags="faststart")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.warns(hearsee.HearseeWarning, match=r"cut short: the video ends at 00:00:02"):
        assert 20 <= len(list(pose.stream(path))) <= 25


def test_a_bad_input_is_raised_in_its_turn_or_reported_and_skipped(pose, tmp_path):
    (tmp_path / "text.mp4").write_text("no video")
    sound = write_media(tmp_path / "sound.mp4", silence(1), "aac")
    sources, seen = [write_video(tmp_path / "a.mp4", walk(3)), tmp_path / "text.mp4", sound, scene()], []
    with pytest.raises(hearsee.MediaError, match=r"text\.mp4: not a photo or a video"):
        seen.extend(pose.stream(sources))
    assert len(seen) == 3
    assert len(list(pose.stream(sources, on_error=(errors := []).append))) == 4
    assert "has no video track" in str(errors[1])


def test_only_a_few_frames_are_held_at_once_and_nothing_is_left_running(pose, tmp_path, monkeypatch):
    alive, made = weakref.WeakSet(), VideoPicture.__init__
    monkeypatch.setattr(VideoPicture, "__init__", lambda self, *given: alive.add(self) or made(self, *given))
    path, threads, kept, most = write_video(tmp_path / "a.mp4", walk() * 8), threading.active_count(), [], 0
    gc.disable()
    try:
        for frame in pose.stream(path):
            kept.append(frame)
            most = max(most, len(alive))
    finally:
        gc.enable()
    assert most <= 4 * pose._threads + 4
    with pytest.raises(hearsee.OptionError, match="images=True"):
        _ = kept[0].image
    next(pose.stream(path))
    assert threading.active_count() == threads


@pytest.mark.parametrize("in_a_file", [False, True])
def test_a_generator_may_use_one_array_or_file_for_all_its_pictures(pose, tmp_path, in_a_file):
    def pictures(buffer):
        for one in walk(6):
            buffer[:] = one
            Image.fromarray(one).save(tmp_path / "now.png")
            yield tmp_path / "now.png" if in_a_file else buffer

    expected = [pose.estimate(one).boxes.tolist() for one in walk(6)]
    assert [one.people.boxes.tolist() for one in pose.stream(pictures(scene()))] == expected


def test_reordered_frames_in_an_avi_file_get_their_times(pose, tmp_path):
    def plain_clock(stream):
        stream.time_base = stream.codec_context.time_base = Fraction(1, 10)

    path = write_video(tmp_path / "a.avi", walk() * 2, edit=plain_clock)
    assert [one.time for one in pose.stream(path)] == pytest.approx(np.arange(24) / 10, abs=1e-4)


def test_a_camera_skips_the_frames_that_came_while_the_last_was_used(pose, monkeypatch):
    live = "color=red:size=64x48:rate=100:duration=1,realtime"
    monkeypatch.setattr("hearsee.media.camera.open_camera", lambda name: av.open(live, format="lavfi"))
    frames = [frame for frame in pose.stream(0) if not time.sleep(0.1)]
    assert 2 <= len(frames) <= 12
    assert (frames[-1].source, frames[-1].index, frames[-1].time) == ("camera:0", 99, pytest.approx(0.99))


def test_seen_joints_are_drawn_and_hidden_ones_are_not(pose):
    pixels = scene((324, 180), size=(640, 400))
    people = pose.estimate(pixels)
    drawn = np.asarray(hearsee.draw_poses(pixels, people))
    for number, (x, y, _) in enumerate(people.keypoints[0]):
        assert (drawn[int(y), int(x)] == pixels[int(y), int(x)]).all() == (number == HIDDEN)
    assert np.array_equal(pixels, scene((324, 180), size=(640, 400)))


@pytest.mark.parametrize(
    ("name", "sound", "start"), [("a.mp4", "aac", 0), ("a.mkv", "pcm_s16le", 0), ("a.ts", "mp2", 3)]
)
def test_the_drawing_is_h264_with_the_sound_in_its_place(pose, tmp_path, name, sound, start):
    path = write_video(tmp_path / name, walk(), start + np.arange(12) / 10, sound=sound)
    with av.open(drawing := draw(pose, path, tmp_path / "out.mp4")) as container:
        assert [one.codec_context.name for one in container.streams] == ["h264", "aac"]
    before, after = (np.flatnonzero(np.abs(read(one)) > 0.25)[[0, -1]] / 16_000 for one in (path, drawing))
    assert after == pytest.approx(before, abs=0.03)
    frames = decoded(drawing)
    assert len(frames) == 12
    assert np.abs(frames[5][1][190, 10] - np.array([40, 120, 60])).max() <= 4
    assert frames[5][1][40:64, 128:152, 1].max() > 150


def test_a_video_of_odd_size_is_drawn(pose, tmp_path):
    path = write_video(tmp_path / "a.mkv", [scene((84, 60), size=(321, 199))] * 3, codec="ffv1", pixels="yuv444p")
    assert [one.shape for _, one in decoded(draw(pose, path, tmp_path / "out.mp4"))] == [(200, 322, 3)] * 3


def test_an_error_leaves_earlier_outputs_as_they_were_and_the_input_is_never_one(pose, tmp_path):
    path, drawing, results = write_video(tmp_path / "a.mp4", walk()), tmp_path / "out.mp4", tmp_path / "out.csv"
    for one in (drawing, results):
        one.write_text("earlier")

    def fail():
        with hearsee.Overlay(drawing) as overlay, hearsee.PoseWriter(results) as writer:
            for frame in pose.stream([path, tmp_path / "missing.mp4"], images=True):
                overlay.write(frame), writer.write(frame)

    with pytest.raises(hearsee.MediaError, match="missing"):
        fail()
    assert (drawing.read_text(), results.read_text(), len(list(tmp_path.iterdir()))) == ("earlier", "earlier", 3)
    with pytest.raises(hearsee.MediaError, match="is the input"):
        draw(pose, path, path)
    with pytest.raises(hearsee.MediaError, match="is the input"), hearsee.PoseWriter(path, "csv") as writer:
        writer.write(next(pose.stream(path)))
    assert len(decoded(path)) == 12
