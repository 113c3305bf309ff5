"""Word times, and the options of decoding, on the real models."""

from fractions import Fraction
from itertools import pairwise

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from searches import hard_attempts
from support import (
    DATA,
    RATE,
    SHARED_SPEECH,
    checkpoint,
    error_rate,
    model_of,
    read,
    silence,
    speech,
    words,
    write_media,
)
from tokenizers import Tokenizer

import hearsee
from hearsee import MediaError, OptionError
from hearsee.media.audio import list_tracks
from hearsee.stt import alignment, review
from hearsee.stt.decoding import Attempt, decode
from hearsee.stt.prompts import Request
from hearsee.stt.rules import Draft
from hearsee.stt.whisper.tokens import Tokens

VOICE, TEXT, TIMES = speech([1, 2, 3], pause=0.6)
GERMAN = read(DATA / "german.opus")


def words_of(result):
    return [word for segment in result.segments for word in segment.words]


def test_words_start_where_their_speech_was_placed(stt):
    audio, text, times = speech(range(12), pause=0.15)  # too short for the segments' ends to give it away
    found = words_of(stt.transcribe(np.concatenate([silence(3.3), audio])))
    assert words("".join(one.text for one in found)) == words(text)
    firsts = [found[0], *(after for before, after in pairwise(found) if before.text.endswith("."))]
    assert np.median(np.abs([one.start - 3.3 - start for one, (start, _) in zip(firsts, times, strict=True)])) < 0.1
    assert all(a.start < a.end <= b.start for a, b in pairwise(found))
    assert 0.8 < np.median([one.probability for one in found]) <= 1


@pytest.mark.skipif(not SHARED_SPEECH.is_dir(), reason="needs the shared speech")
def test_a_language_without_spaces_has_words_that_make_up_its_text(stt):
    [segment, *_] = stt.transcribe(sorted((SHARED_SPEECH / "zh").iterdir())[0], language="zh").segments
    assert "".join(one.text for one in segment.words).strip() == segment.text
    assert len(segment.words) > len(segment.text) / 3


def test_punctuation_and_the_bytes_of_a_character_stay_with_their_word():
    tokens = [" He", " said", ",", ' "', "no", '."', " ", "", "猫", "が", "。", "「", "は"]
    found = ["".join(tokens[one] for one in group) for group in alignment._grouped(tokens)]
    assert found == [" He", " said,", ' "no."', " 猫", "が。", "「は"]


@given(
    st.lists(st.integers(-20, 400), min_size=1, max_size=12),
    st.lists(st.integers(1, 60), min_size=1, max_size=9),
    st.booleans(),
)
def test_words_are_in_order_and_within_their_cue(starts, runs, first):
    flags = np.repeat(np.arange(len(runs)) % 2 == first, runs)
    times = np.ravel(alignment._spans(sorted(starts), ["a"] * len(starts), flags))
    assert len(times) == 2 * len(starts)
    assert (np.diff([0, *times, len(flags)]) >= 0).all()


def test_beams_find_likelier_text_and_score_it_as_a_plain_run_does():
    model = model_of(hearsee.Transcriber("tiny", precision="float32"))
    greedy = hard_attempts(model, look_ahead=False)
    wide = [Attempt(one.window, one.encoded, "de", request=Request(beams=5)) for one in greedy]
    decode(model, wide)
    means = [[one.draft.log_prob / (len(one.draft.tokens) + 1) for one in run] for run in (wide, greedy)]
    assert sum(means[0]) > sum(means[1])
    for attempt in wide:
        replay = Draft(model.spec)
        with model.start([attempt.encoded]) as batch:
            [scores] = batch.prompt([model.spec.prompt("de")])[1]
            for token in attempt.draft.tokens:
                replay.add(next(one for one in replay.choices(scores, 9, 9) if one.token == token))
                [scores] = batch.step([token])
        np.testing.assert_allclose(replay.log_probs, attempt.draft.log_probs, atol=1e-3)


def test_translation_is_english_and_keeps_the_spoken_language(stt):
    result = stt.transcribe(GERMAN, translate=True, beams=3)
    assert (result.language, "the" in words(result.text)) == ("de", True)
    assert "the" not in words(stt.transcribe(GERMAN).text)


def test_detection_keeps_to_the_listed_languages(tiny):
    assert tiny.transcribe(GERMAN, language="en, de").language == "de"
    assert tiny.transcribe(GERMAN[: 4 * RATE], language=["nl", "fr"]).language in ("nl", "fr")
    with pytest.raises(OptionError, match="'xx' is not a language"):
        tiny.transcribe(GERMAN, language="de,xx")


def test_a_prompt_sets_the_style_and_a_huge_one_is_cut(stt):
    prompt = "so we walked to the station it was late the train had gone and nobody was there"
    assert stt.transcribe(VOICE, prompt=prompt).text.rstrip(".") == " ".join(words(TEXT))
    assert words(stt.transcribe(VOICE, prompt=" ".join(map("word{}".format, range(2000))) + ". Listen.").text) == words(
        TEXT
    )


def test_a_full_prompt_fits_the_shortest_window(tiny):
    assert words(tiny.transcribe(speech([0])[0], prompt="We walked home. " * 80).text) == words(speech([0])[1])


@pytest.mark.parametrize("options", [{"prompt": "We found a small key under"}, {"hotwords": "small key under the"}])
def test_speech_up_to_the_words_of_the_prompt_is_kept(tiny, options):
    audio, text, _ = speech([3, 4])
    assert words(tiny.transcribe(audio, **options).text) == words(text)


def test_which_windows_see_the_prompt_the_hotwords_and_earlier_text(tiny, monkeypatch):
    seen, model = [], model_of(tiny)

    def watched(model, attempts, stop):
        whole = [one for one in attempts if not one.most_tokens]
        seen.extend(model.vocabulary.utf8(one.request.prefix(model.spec)).decode() for one in whole)
        decode(model, attempts, stop)

    def prefixes(**options):
        seen.clear()
        assert words(tiny.transcribe(audio, language="en", **options).text) == words(text)
        return seen

    monkeypatch.setattr(review, "decode", watched)
    audio, text, _ = speech([0, 2, 3], pause=3)
    assert prefixes(prompt="Hi.", hotwords=["Oslo", "Bo"]) == [" Oslo, Bo. Hi.", " Oslo, Bo.", " Oslo, Bo."]
    assert prefixes(prompt="Hi.", max_context=-1)[:2] == [" Hi.", " Hi. Please close the door."]
    assert prefixes(max_context=3) == ["", " the door.", " the river."]
    assert len(Request(hotwords=(1,) * 999, earlier=(2,) * 999).prefix(model.spec)) == 224


def test_text_is_spelled_in_tokens_as_the_tokenizer_does(tiny):
    theirs = Tokenizer.from_file(str(checkpoint() / "tokenizer.json"))
    for text in [
        " It's 1,024 GB — naïve Müller's _test_!",
        " 東京タワーへ行きました。",
        " Здравствуй, мир",
        " 😀 x86-64",
    ]:
        assert model_of(tiny).vocabulary.encode(text) == theirs.encode(text, add_special_tokens=False).ids
    assert max(model_of(tiny).vocabulary.encode("<|endoftext|>")) < tiny.placed.spec.end
    usual = Tokens(checkpoint(), {}, model_of(tiny).vocabulary).usually_suppressed()
    assert usual == tiny.placed.spec.suppressed


def test_offset_and_duration_keep_the_clock(tiny, tmp_path):
    start, end = TIMES[1]
    for audio in (VOICE, write_media(tmp_path / "a.opus", VOICE, "libopus")):
        [segment] = tiny.transcribe(audio, offset=start - 0.3, duration=end - start + 0.6).segments
        assert (segment.start, segment.end) == pytest.approx((start, end), abs=0.2)
        assert words(segment.text) == words(speech([2])[1])
    with pytest.raises(MediaError, match="before the offset of 60 s"):
        tiny.transcribe(VOICE, offset=60)


def test_speakers_are_told_by_their_channel_even_within_a_segment(tiny, tmp_path):
    is_right = (np.arange(len(VOICE)) / RATE > TIMES[1][0] + 1.1) & (np.arange(len(VOICE)) / RATE < TIMES[2][0] - 0.2)
    call = write_media(tmp_path / "call.flac", VOICE * np.where([is_right, ~is_right], 0.3, 1), "flac")
    result = tiny.transcribe(call, diarize=True, offset=TIMES[1][0] - 0.3)
    assert [one.speaker for one in result.segments] == [0, 1, 0]
    assert result.render("text").startswith("(speaker 0) My brother")
    even = write_media(tmp_path / "even.flac", [VOICE, VOICE], "flac")
    assert {one.speaker for one in tiny.transcribe(even, diarize=True).segments} == {None}
    with pytest.raises(MediaError, match="has one channel"):
        tiny.transcribe(VOICE, diarize=True)


def test_tracks_are_listed_and_chosen(tiny, tmp_path):
    with av.open(film := tmp_path / "film.mkv", "w") as container:
        tracks = [container.add_stream("flac", RATE, layout="mono") for _ in range(2)]
        tracks[1].metadata.update(language="ger", title="Dub")
        for track, samples in zip(tracks, (VOICE, GERMAN), strict=True):
            frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
            frame.sample_rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), 0
            container.mux([*track.encode(frame), *track.encode()])
    assert list_tracks(film) == [["0 *", "", "", "flac", "mono"], ["1", "ger", "Dub", "flac", "mono"]]
    assert [tiny.transcribe(film, track=one).language for one in (None, 1)] == ["en", "de"]
    with pytest.raises(MediaError, match="has no audio track 2"):
        tiny.transcribe(film, track=2)


def test_many_recordings_share_batches_and_keep_their_order(tiny, tmp_path):
    clips = [speech([number]) for number in range(12)]
    audios = [clips[0][0], tmp_path / "missing.wav", silence(3), GERMAN, *(one[0] for one in clips[1:]), silence(1)]
    first, missing, silent, german, *rest, last = tiny.stream_many(audios)
    assert (type(missing), silent.text, last.duration, german.language) == (MediaError, "", 1, "de")
    assert all(error_rate(clip[1], one.text) < 0.3 for clip, one in zip(clips, (first, *rest), strict=True))


@pytest.mark.parametrize(
    "options",
    [{"beams": 0}, {"beams": 2.5}, {"offset": -1}, {"duration": float("nan")}, {"prompt": 5}, {"hotwords": [1]}],
)
def test_wrong_options_are_refused(tiny, options):
    with pytest.raises(OptionError, match=next(iter(options))):
        tiny.transcribe(VOICE, **options)
