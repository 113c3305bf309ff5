import html
import json

import pysubs2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hearsee import OptionError, Segment, Transcript

SEGMENTS = [Segment(0.5, 2.25, "Grüß Gott.", "de"), Segment(3599.9996, 3661.0, "Good morning.", "en")]
MARKUP = ["<i>", "</b>", "<", ">", "&amp;", "&", "-->", r"{\an8}", "\n\n", "00:00:01,000", " ", "a", "é"]


@pytest.mark.parametrize("name", ["a.srt", "a.VTT"])
def test_another_library_reads_the_subtitles(tmp_path, name):
    Transcript.of(SEGMENTS, 3700).save(tmp_path / name)
    cues = [(cue.start, cue.end, cue.text) for cue in pysubs2.load(str(tmp_path / name))]
    assert cues == [(500, 2250, "Grüß Gott."), (3_600_000, 3_661_000, "Good morning.")]


def test_json_uses_the_attribute_names():
    document = json.loads(Transcript.of(SEGMENTS, 3700).render("json"))
    assert document.pop("segments")[0] == {
        "start": 0.5,
        "end": 2.25,
        "text": "Grüß Gott.",
        "language": "de",
        "words": None,
        "speaker": None,
    }
    assert document == {"text": "Grüß Gott. Good morning.", "language": "en", "duration": 3700}


@given(st.lists(st.sampled_from(MARKUP), max_size=8).map(lambda parts: f"x{''.join(parts)}x"))
def test_markup_stays_text_in_vtt(text):
    _, cue, _ = Transcript.of([Segment(1, 2, text, "en")], 3).render("vtt").split("\n\n")
    _, line = cue.split("\n")
    assert not {"<", ">"} & set(line)
    assert html.unescape(line) == " ".join(text.split())


@pytest.mark.parametrize(
    "text", ["a <i>b</i> c", "1 < 2 & 3 > 2", "x --> y", "AT&amp;T", "<font color=red>hi", "a\n\n2"]
)
def test_markup_stays_text_in_srt(tmp_path, text):
    import av  # FFmpeg's reader is the one inside most players

    Transcript.of([Segment(1, 2, text, "en")], 3).save(tmp_path / "a.srt")
    with av.open(tmp_path / "a.srt") as container:
        shown = [one.ass.decode().split(",", 8)[8] for packet in container.demux() for one in packet.decode()]
    assert [line.replace("\u2060", "") for line in shown] == [" ".join(text.split())]


def test_chinese_segments_join_without_spaces():
    assert Transcript.of([Segment(0, 1, "你好。", "zh"), Segment(1, 2, "再见。", "zh")], 2).text == "你好。再见。"


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(OptionError, match=r"\.srt"):
        Transcript.of(SEGMENTS, 3700).save(tmp_path / "talk.mp4")
    assert not list(tmp_path.iterdir())
