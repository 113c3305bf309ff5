import threading
import time
import tracemalloc
from contextlib import nullcontext
from itertools import pairwise

import numpy as np
import pytest
from support import DATA, RATE, error_rate, noise, read, silence, speech, tune, words

import hearsee
from hearsee.live import backlog as backlogs
from hearsee.live.session import captions_from
from hearsee.live.voice import Voice
from hearsee.media.effects import resampled

VOICE, TEXT, TIMES = speech([1, 2, 3], pause=0.9)


def heard(listener, samples, block=0.05, **options):
    """Each caption, with the seconds that had been fed when it came."""
    size, found = round(block * listener.sample_rate), []
    for first in range(0, len(samples), size):
        found += [
            (one, (first + size) / listener.sample_rate)
            for one in listener.feed(samples[first : first + size], **options)
        ]
    return found + [(one, len(samples) / listener.sample_rate) for one in listener.flush()]


def finals(listener, samples, block=1.0):
    return [one for one, _ in heard(listener, samples, block, drafts=False)]


def text_of(captions):
    return " ".join(one.text for one in captions)


def test_drafts_come_during_speech_and_a_final_line_half_a_second_after_it(stt):
    found = heard(hearsee.Listener(stt), np.concatenate([silence(2), VOICE]))
    lines = [(one, fed) for one, fed in found if one.final]
    assert words(text_of(one for one, _ in lines)) == words(TEXT)
    for (line, fed), (start, end) in zip(lines, np.add(TIMES, 2), strict=True):
        assert (line.start, line.end, fed) == pytest.approx((start, end, end + 0.55), abs=0.15)
        drafts = [one for one, when in found if start < when < fed and not one.final]
        assert len(drafts) >= 2 * (end - start)
        assert drafts[-1].text == line.text  # which was ready before the wait was over


@pytest.mark.parametrize(
    ("spoil", "rate"),
    [
        (lambda voice: voice / 2000, RATE),
        (lambda voice: voice / 5 + 0.4, RATE),
        (lambda voice: (resampled(voice, RATE, 44_100) * 30_000).astype(np.int16), 44_100),
    ],
    ids=["faint", "off centre", "int16 at 44.1 kHz"],
)
def test_any_level_and_rate(stt, spoil, rate):
    assert words(text_of(finals(hearsee.Listener(stt, sample_rate=rate), spoil(VOICE), 0.37))) == words(TEXT)


def test_speech_without_a_pause_comes_in_lines_and_each_word_once(stt):
    audio, text, _ = speech([*range(12), *range(6)], pause=0.02)
    lines = finals(hearsee.Listener(stt, language="en"), audio)
    assert error_rate(text, text_of(lines)) < 0.01
    assert all(a.end <= b.start for a, b in pairwise(lines))
    assert max(one.end - one.start for one in lines) <= 14


def test_silence_and_noise_never_reach_the_model_and_take_no_memory(tiny, monkeypatch):
    listener, hiss = hearsee.Listener(tiny), noise(1, 0.05)
    monkeypatch.setattr("hearsee.live.hearing.Hearing.heard", None)
    tracemalloc.start()
    assert not any(listener.feed(hiss) for _ in range(120))
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 1e6


def test_music_gives_no_text_and_does_not_hold_a_line_back(stt):
    audio, text, [(_, end)] = speech([1], pause=5)
    found = heard(
        hearsee.Listener(stt), np.concatenate([silence(2), audio]) + tune(11)[: len(audio) + 2 * RATE] / 4, 0.1
    )
    [(line, fed)] = [(one, fed) for one, fed in found if one.final]
    assert (words(line.text), fed < 2 + end + 1.5) == (words(text), True)


def test_the_language_may_change_between_lines(stt):
    lines = finals(
        hearsee.Listener(stt), np.concatenate([VOICE, read(DATA / "german.opus")[: 5 * RATE], silence(1), VOICE])
    )
    assert (lines[0].language, lines[3].language, words(text_of(lines[-3:]))) == ("en", "de", words(TEXT))


def test_words_are_replaced_and_masked_in_drafts_too(tiny):
    listener = hearsee.Listener(tiny, replacements={"old library": "museum"}, mask="Early, day")
    found = [one for one, _ in heard(listener, speech([1])[0], 0.2)]
    assert (found[-1].text, found[-1].words) == ("The museum opens ***** on most days.", None)
    assert "early" not in text_of(found)


def test_nothing_that_is_said_during_a_pause_is_captioned_and_the_clock_goes_on(tiny):
    listener, (first, second) = hearsee.Listener(tiny), (round(RATE * (start - 0.6)) for start, _ in TIMES[1:])
    lines = listener.feed(VOICE[:first], drafts=False) + listener.pause() + listener.feed(VOICE[first:second])
    listener.resume()
    lines += finals(listener, VOICE[second:])
    assert words(text_of(lines)) == words(speech([1, 3])[1])
    assert lines[-1].start == pytest.approx(TIMES[2][0], abs=0.15)


def test_a_slow_machine_skips_drafts_reports_its_lag_and_loses_no_word(tiny, monkeypatch):
    listener, backlog, reports = hearsee.Listener(tiny), backlogs.Backlog(RATE), []
    clock = iter(np.arange(0, 1e4, 20.0))
    monkeypatch.setattr("hearsee.live.session.time", type("Slow", (), {"monotonic": lambda: next(clock)}))
    for block in np.array_split(VOICE, 100):
        backlog.add(block, can_wait=False)
    backlog.signal("end")
    found = list(captions_from(backlog, listener, reports.append))
    assert words(text_of(one for one in found if one.final)) == words(TEXT)
    assert (sum(not one.final for one in found) <= 1, "behind" in reports[0]) == (True, True)


def test_sound_is_dropped_only_past_the_limit_and_never_in_silence(tiny, monkeypatch):
    monkeypatch.setattr(backlogs, "_MOST_KEPT", 2)
    backlog, reports = backlogs.Backlog(RATE), []
    for _ in range(5):
        backlog.add(silence(1), can_wait=False)
    backlog.signal("end")
    list(captions_from(backlog, hearsee.Listener(tiny), reports.append))
    assert reports[0].startswith("3 s of sound were dropped")


def test_a_source_that_stalls_has_its_line_ended(tiny):
    backlog = backlogs.Backlog(RATE)
    backlog.add(speech([1], pause=0)[0], can_wait=True)
    (timer := threading.Timer(20, backlog.signal, ["end"])).start()
    began = time.monotonic()
    line = next(one for one in captions_from(backlog, hearsee.Listener(tiny), print) if one.final)
    timer.cancel()
    assert (words(line.text), time.monotonic() - began < 19) == (words(speech([1])[1]), True)


def test_sound_that_comes_in_bursts_is_not_cut_between_them(tiny, monkeypatch):
    monkeypatch.setattr("hearsee.live.session._STALL", 0.5)
    backlog, (audio, text, _) = backlogs.Backlog(RATE), speech([1])
    backlog.add(audio[: 2 * RATE], can_wait=True)
    listener = hearsee.Listener(tiny)
    threading.Timer(1.8, lambda: (backlog.add(audio[2 * RATE :], can_wait=True), backlog.signal("end"))).start()
    assert [words(one.text) for one in captions_from(backlog, listener, print) if one.final] == [words(text)]


@pytest.mark.parametrize("seconds", [0.05, 0.1, 0.16])
def test_a_clipped_syllable_is_not_made_into_a_phrase(stt, seconds):
    listener = hearsee.Listener(stt, language="en")
    finals(listener, speech([1])[0])
    for start, _ in TIMES:
        sliver = VOICE[round((start + 0.3) * RATE) :][: round(seconds * RATE)]
        assert len(words(text_of(finals(listener, np.concatenate([silence(1), sliver]))))) <= 1


def test_only_what_is_heard_while_the_voice_says_it_is_its_echo(tts, monkeypatch):
    monkeypatch.setattr("hearsee.live.voice.playing", lambda *_: nullcontext(lambda samples: None))
    voice = Voice(tts, None, "en", iter([10.0, 12.0]).__next__)
    with voice.speaking(None):
        voice.show(hearsee.Caption("I don't know the way.", True, 7, 9, "en"))
    heard = [("I don't know the way", 10.1), ("I don't know the day", 10.1), ("No.", 11), ("I do know the way.", 13)]
    echoes = [voice.is_echo(hearsee.Caption(text, True, start, start + 1.5, "en")) for text, start in heard]
    assert echoes == [True, True, False, False]
