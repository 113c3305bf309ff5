"""Geometry, repeats, angles and tracking."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import centres_of, scene
from pose_networks import HIDDEN, OFFSETS

import hearsee
from hearsee.media.photo import Photo
from hearsee.pose.letterbox import Letterbox
from hearsee.pose.overlaps import distinct
from hearsee.pose.skeleton import Skeleton

SIDES = st.integers(1, 5000)


def crowd(*centres, scores=None, poses=None, classes=None):
    """People of 40 by 100 pixels."""
    centres = np.array(centres, np.float32).reshape(-1, 2)
    shapes = np.stack([np.random.default_rng(seed).uniform(-1, 1, (17, 2)) * (20, 50) for seed in poses or [0] * 9])
    keypoints = np.ones((len(centres), 17, 3), np.float32)
    keypoints[..., :2] = centres[:, None] + shapes[: len(centres)]
    boxes = np.hstack([centres - (20, 50), centres + np.array([20, 50])]).astype(np.float32)
    return hearsee.People(
        boxes, np.float32(scores or [0.9] * len(centres)), keypoints, np.array(classes or [0] * len(centres))
    )


@pytest.mark.parametrize(
    ("source", "canvas", "scaled", "offset"),
    [  # as Ultralytics' LetterBox(640, auto=True) gives them
        ((1280, 720), (640, 384), (640, 360), (0, 12)),
        ((640, 427), (640, 448), (640, 427), (0, 10)),
        ((333, 500), (448, 640), (426, 640), (11, 0)),
        ((4000, 3), (640, 32), (640, 1), (0, 15)),
    ],
)
def test_the_letterbox_is_ultralytics(source, canvas, scaled, offset):
    box = Letterbox.of(source, (640, 640), 32)
    assert (box.canvas, box.scaled, box.offset) == (canvas, scaled, offset)
    assert set(np.unique(box.filled(Photo(np.full(source[::-1], 9, np.uint8))))) == {9, 114}


@given(SIDES, SIDES, st.sampled_from([32, 64, None]))
def test_the_corners_of_the_scaled_picture_map_back_to_those_of_the_source(width, height, step):
    box, people = Letterbox.of((width, height), (640, 384), step), crowd((0, 0))
    assert all(0 < a <= b <= c for a, b, c in zip(box.scaled, box.canvas, (640, 384), strict=True))
    people.keypoints[0, :3, :2] = np.array(box.offset) + np.outer([0, 0.25, 1], box.scaled)
    assert np.allclose(box.restored(people).keypoints[0, :3, :2], np.outer([0, 0.25, 1], (width, height)), atol=0.01)


@pytest.mark.parametrize("size", [(320, 192), (333, 501), (1279, 717), (161, 99)])
def test_a_person_is_found_where_they_are(pose, size):
    centre, cell = np.array(size) * (0.7, 0.4), max(size) / 40
    [person] = pose.estimate(scene(centre, size=size))
    assert np.abs(centres_of(person) - centre).max() < 0.7 * cell
    assert np.allclose(person.keypoints[0, :, :2], centres_of(person) + OFFSETS * cell, atol=0.03 * cell)
    assert person.keypoints[0, HIDDEN, 2] == pytest.approx(0.047, abs=1e-3)
    assert person.angles["left_elbow"] == pytest.approx([90], abs=0.1)
    assert np.isnan(person.angles["right_knee"]).all()


def test_nobody_gives_empty_arrays_of_the_right_shape(pose):
    people = pose.estimate(scene())
    assert [one.shape for one in (people.boxes, people.scores, people.keypoints)] == [(0, 4), (0,), (0, 17, 3)]
    assert (people.keypoint("nose").shape, people.angles["left_knee"].shape, bool(people)) == ((0, 3), (0,), False)


def test_the_skeleton_is_cocos():
    edges = "15-13 13-11 16-14 14-12 11-12 5-11 6-12 5-6 5-7 6-8 7-9 8-10 1-2 0-1 0-2 1-3 2-4 3-5 4-6".split()  # noqa: SIM905
    assert sorted(f"{a}-{b}" for a, b in Skeleton().bones) == sorted(edges)


@given(st.floats(0, 360), st.floats(-180, 180))
def test_an_angle_does_not_depend_on_how_the_limb_is_turned(turn, bend):
    people, directions = crowd((0, 0)), np.radians([turn, turn + bend])
    people.keypoints[0, [11, 15], :2] = np.stack([np.cos(directions), np.sin(directions)], 1) * [[30], [70]]
    people.keypoints[0, 13, :2] = 0
    assert people.angles["left_knee"] == people.angle("left_hip", "left_knee", "left_ankle")
    assert people.angles["left_knee"] == pytest.approx([abs(bend)], abs=0.01)


def test_an_nms_free_head_loses_its_repeats_but_not_two_people_in_one_place():
    people = crowd((50, 50), (51, 50), (52, 51), (300, 50), scores=[0.6, 0.9, 0.5, 0.3], poses=[0, 0, 1, 0])
    assert distinct(people, 0.7, 300, by_pose=True).scores.tolist() == pytest.approx([0.9, 0.5, 0.3])
    assert distinct(people, 0.7, 300, by_pose=False).scores.tolist() == pytest.approx([0.9, 0.3])
    assert len(distinct(people, 0.7, 1, by_pose=False)) == 1
    assert len(distinct(crowd((50, 50), (50, 50), classes=[0, 1]), 0.7, 300, by_pose=False)) == 2


@pytest.mark.parametrize("rate", [5, 30, 240])
def test_people_who_cross_keep_their_ids_although_one_is_hidden_meanwhile(rate):
    tracker, random, ids = hearsee.PoseTracker(), np.random.default_rng(rate), [set(), set()]
    for time in np.arange(0, 4, 1 / rate):
        places = np.array([(100 + 80 * time, 100), (420 - 80 * time, 100)]) + random.normal(0, 1, (2, 2))
        order = [0] if abs(time - 2) < 0.3 else random.permutation(2)
        for who, number in zip(order, tracker.follow(crowd(*places[order]), time).ids, strict=True):
            ids[who].add(int(number))
    assert sorted(map(list, ids)) == [[1], [2]]


def test_someone_who_comes_long_after_another_has_left_gets_a_new_id():
    tracker = hearsee.PoseTracker()
    frames = [
        (0, [(50, 50)]),
        (0.1, [(50, 50)]),
        (0.2, []),
        (1, [(50, 50)]),
        (1.1, []),
        (9, [(50, 50)]),
        (19, [(50, 50)]),
    ]
    assert [one for time, places in frames for one in tracker.follow(crowd(*places), time).ids] == [1, 1, 1, 2, 2]


def test_smoothing_halves_jitter_and_lags_a_walker_by_less_than_a_frame():
    def errors(speed, noise):
        tracker, random, found = hearsee.PoseTracker(smooth=True), np.random.default_rng(0), []
        for time in np.arange(90) / 30:
            true = crowd((100 + speed * time, 100))
            seen = crowd(random.normal((100 + speed * time, 100), noise))
            found.append(tracker.follow(seen, time).keypoints[0, 0, 0] - true.keypoints[0, 0, 0])
        return np.array(found[15:])

    assert errors(0, 0.5).std() < 0.25
    assert np.abs(errors(100, 0)).max() < 100 / 30
