"""Features, voice detection and windows: everything before the model."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import RATE, noise, silence, speech
from transformers import WhisperFeatureExtractor

from hearsee.stt.features import log_mel, mel_power
from hearsee.stt.voice import detect, mark_speech, sliding
from hearsee.stt.windows import LONGEST, cut_windows


def power_of(samples, bins=80):
    return np.concatenate(list(mel_power([samples], bins)), axis=1)


@pytest.mark.parametrize("bins", [80, 128])
def test_log_mel_equals_that_of_transformers(bins):
    samples = speech([1, 2])[0][100:-5001]  # starts and ends in mid-sound, so that both edges count
    expected = WhisperFeatureExtractor(feature_size=bins)(samples, sampling_rate=RATE).input_features[0]
    np.testing.assert_allclose(log_mel(power_of(samples, bins), 3000), expected, atol=2e-4)


@given(st.lists(st.integers(0, 8000), max_size=8))
def test_features_do_not_depend_on_block_sizes(cuts):
    samples = noise(0.5, 0.1)
    streamed = np.concatenate(list(mel_power(np.split(samples, sorted(cuts)), 80)), axis=1)
    np.testing.assert_allclose(streamed, power_of(samples), rtol=1e-3)


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=40), st.integers(0, 30))
def test_sliding_equals_a_plain_loop(values, half):
    padded = np.pad(values, half, mode="symmetric")
    expected = [padded[first : first + 2 * half + 1].sum() for first in range(len(values))]
    assert sliding(np.add, np.array(values), 2 * half + 1).tolist() == expected


def test_streamed_detection_equals_detection_on_the_whole():
    power = power_of(speech(range(12), pause=0.7)[0])
    blocks = np.array_split(power, 23, axis=1)
    np.testing.assert_array_equal(np.concatenate([flags for _, flags in mark_speech(blocks)]), detect(power))


@pytest.mark.parametrize("gain", [1, 1e-4])
def test_speech_in_noise_is_found_at_any_volume(gain):
    samples, _, times = speech([1, 2], pause=3)
    flags = detect(power_of((samples + noise(len(samples) / RATE, 0.02)) * np.float32(gain)))
    for start, end in times:
        assert flags[int(start * 100) : int(end * 100)].mean() > 0.8
        assert not flags[int(end * 100) + 30 : int(end * 100) + 270].any()


@pytest.mark.parametrize("sound", [silence(20), noise(20, 0.3), np.sin(np.arange(20 * RATE, dtype=np.float32) / 50)])
def test_steady_sound_never_reaches_the_model(sound):
    assert not detect(power_of(sound)).any()


@given(st.lists(st.integers(1, 300) | st.integers(1, 7000), min_size=1, max_size=14), st.booleans(), st.integers(1, 9))
def test_windows_tile_the_recording_and_hold_no_long_silence(runs, starts_spoken, blocks):
    flags = np.repeat(np.arange(len(runs)) % 2 != starts_spoken, runs)
    power = np.where(flags, 1, 1e-4).astype(np.float32)[None]
    pieces = zip(np.array_split(power, blocks, axis=1), np.array_split(flags, blocks), strict=True)
    windows = list(cut_windows(pieces))
    assert [window.start for window in windows] == [0, *(window.end for window in windows[:-1])]
    np.testing.assert_array_equal(np.concatenate([window.speech for window in windows]), flags)
    for window in (window for window in windows if window.speech.any()):
        assert len(window) <= LONGEST
        assert bytes(200) not in window.speech.tobytes()


def test_a_long_talk_is_cut_between_sentences():
    samples, _, times = speech(list(range(12)) * 3)
    cuts = [window.end / 100 for window in cut_windows(mark_speech([power_of(samples)]))][:-1]
    assert len(cuts) >= 3
    assert not [cut for cut in cuts for start, end in times if start + 0.05 < cut < end - 0.05]
