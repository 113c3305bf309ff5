import re
from dataclasses import replace
from itertools import pairwise

import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearsee import OptionError, Segment, Transcript, Word


def said(text, start=0.0, step=0.3, **others):
    """A | is a pause of a second and a half."""
    words = []
    for one in text.split():
        if one != "|":
            words.append(Word(round(start, 3), round(start + step, 3), f" {one}", 1))
        start += 1.5 if one == "|" else step
    return Segment(0, 0, "", "en", **others).of_words(words)


def cues(*segments, **limits):
    found = pysubs2.SSAFile.from_string(Transcript.of(segments, 999).render("srt", **limits), "srt")
    return [(one.start / 1000, one.end / 1000, one.plaintext) for one in found]


def texts(*segments, **limits):
    return [text for _, _, text in cues(*segments, **limits)]


def test_cues_and_lines_end_at_punctuation_also_across_the_model_s_segments():
    first = said("When the storm had passed, Dr. Lee walked down to the harbour. Nobody had seen the")
    second = said("boats since early morning, and the radio was silent, so she rang the coast guard.", first.end)
    assert texts(first, second) == [
        "When the storm had passed,\nDr. Lee walked down to the harbour.",
        "Nobody had seen the boats\nsince early morning,",
        "and the radio was silent,\nso she rang the coast guard.",
    ]


def test_a_cue_vanishes_in_a_pause_and_a_short_one_stays_long_enough_to_be_read():
    assert cues(said("Well | I think so too", 2)) == [(2, 2.8, "Well"), (3.8, 5, "I think so too")]


WORDS = st.lists(
    st.sampled_from(["a", "the", "house,", "ran.", "|", "|", "extraordinary", "x" * 50, "é", "猫"]),
    min_size=1,
    max_size=50,
)


@given(
    st.lists(WORDS, min_size=1, max_size=3),
    st.integers(1, 60),
    st.integers(1, 4),
    st.floats(0.2, 9),
    st.floats(0.05, 1),
)
def test_limits_hold_and_no_word_is_lost(parts, width, lines, seconds, step):
    segments = []
    for words in parts:
        segments.append(said(" ".join(["so", *words]), segments[-1].end if segments else 0, step))
    found = cues(*segments, max_line_length=width, max_lines=lines, max_duration=seconds)
    assert " ".join(text for _, _, text in found).split() == " ".join(one.text for one in segments).split()
    assert all(a[1] <= b[0] for a, b in pairwise(found))
    for start, end, text in found:
        assert 0 < end - start <= seconds + 0.002
        assert len(text.splitlines()) <= lines
        assert all(len(line) <= width or " " not in line for line in text.splitlines())


def test_japanese_is_twice_as_wide_and_no_line_starts_with_punctuation():
    text = "昨日は雨が降っていたので、私たちは家の中で映画を見て過ごしました。"
    text += "今日は晴れたので、朝早くから公園へ散歩に出かけました。"
    found = texts(Segment(0, 12, text, "ja"))
    assert "".join(found).replace("\n", "") == text
    assert [one[-1] for one in found] == ["。", "。"]
    assert all(len(line) <= 21 and line[0] not in "、。" for one in found for line in one.splitlines())


def test_japanese_lines_end_after_particles_and_dates_stay_whole():
    lines = "\n".join(
        texts(Segment(0, 9, "2017年3月に内部関係者とおもわれる人物と変わったことを話した", "ja"), max_line_length=22)
    )
    assert not re.search(r"\d\n|\n[ぁ-ゟ]", lines)


def test_a_corrected_text_or_moved_time_wins_over_the_words():
    segment = said("Call Jon now.")
    assert cues(replace(segment, text="Call John now.")) == [(0, 0.9, "Call John now.")]
    assert cues(replace(segment, start=5, end=5.9)) == [(5, 5.9, "Call Jon now.")]


def test_named_limits_hold_for_every_format_and_zero_lifts_them():
    segment = said("one two three " * 12)
    assert texts(segment, max_line_length=0, max_duration=0) == [segment.text]
    transcript = Transcript.of([segment], 20)
    assert transcript.render("text") == f"{segment.text}\n"
    assert transcript.render("text", max_line_length=1).split("\n")[:-1] == segment.text.split()
    with pytest.raises(OptionError, match="max_lines must be a whole number"):
        transcript.render("srt", max_lines=-1)


def test_tsv_and_lrc_keep_text_as_text():
    transcript = Transcript.of([Segment(0.5, 2, "=1+1\t[00:09.00]", "en"), Segment(61, 62.5, '"Hi', "en")], 70)
    assert transcript.render("tsv") == 'start\tend\ttext\n500\t2000\t\'=1+1 [00:09.00]\n61000\t62500\t"""Hi"\n'
    assert transcript.render("lrc") == '[00:00.50]=1+1 (00:09.00)\n[00:02.00]\n[01:01.00]"Hi\n[01:02.50]\n'


def test_a_speaker_s_label_counts_toward_the_line():
    segment = said("the label takes room on the first line too", speaker=1)
    assert max(len(line) for one in texts(segment) for line in one.splitlines()) <= 42
    assert "<v Speaker 1>the label" in Transcript.of([segment], 9).render("vtt")
