"""The real base model on ordinary and hard inputs."""

import csv
import io
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from support import (
    DATA,
    RATE,
    SHARED_SPEECH,
    error_rate,
    model_of,
    noise,
    read,
    silence,
    speech,
    tune,
    words,
    write_media,
)

import hearsee
from hearsee import HearseeWarning, MediaError, OptionError
from hearsee.stt import review

VOICE, TEXT, _ = speech([1, 2, 3])


def assert_times(segments, times, tolerance=0.25):
    np.testing.assert_allclose([(segment.start, segment.end) for segment in segments], times, atol=tolerance)


def test_text_language_and_duration(stt):
    result = stt.transcribe(VOICE)
    assert (words(result.text), result.language) == (words(TEXT), "en")
    assert result.duration == pytest.approx(len(VOICE) / RATE, abs=0.001)


@pytest.mark.parametrize(
    "sound",
    [silence(0), silence(0.001), silence(40), noise(40, 0.2), np.sin(np.arange(9 * RATE) / 51), tune(40), tune(3)],
    ids=["nothing", "a millisecond", "silence", "noise", "hum", "music", "a jingle"],
)
def test_sound_without_speech_gives_nothing(stt, sound):
    result = stt.transcribe(sound)
    assert (result.text, result.segments, result.language) == ("", [], None)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda voice: voice / 3000,
        lambda voice: voice * 32768,
        lambda voice: (voice * 32767).astype(np.int16),
        lambda voice: np.clip(voice * 12, -1, 1),
        lambda voice: voice / 50 + 0.5,
        lambda voice: voice + noise(len(voice) / RATE, voice.std() / 3),
        lambda voice: voice + tune(12)[: len(voice)] / 2,
    ],
    ids=["quiet", "loud", "int16", "clipped", "off-centre", "over noise", "over music"],
)
def test_spoilt_speech_is_transcribed(stt, spoil):
    assert error_rate(TEXT, stt.transcribe(spoil(VOICE)).text) < 0.08


@pytest.mark.parametrize("decibels", [-25, -35, -50])
def test_a_very_quiet_voice_between_loud_ones_is_kept(stt, decibels):
    samples = np.concatenate([VOICE, speech([4, 5])[0] * 10 ** (decibels / 20), speech([6])[0]])
    assert error_rate(speech([1, 2, 3, 4, 5, 6])[1], stt.transcribe(samples).text) < 0.05


def test_half_a_second(stt):
    assert words(stt.transcribe(speech([12], pause=0)[0], language="en").text) == ["hello"]


@pytest.mark.parametrize(("number", "pause"), [(0, 0.3), (2, 0.5), (12, 0.6)])
def test_a_phrase_said_twenty_times_and_then_a_new_sentence(stt, number, pause):
    heard = " ".join(words(stt.transcribe(speech([number] * 20 + [8], pause)[0]).text))
    phrase, sentence = (" ".join(words(speech([one])[1])) for one in (number, 8))
    assert 18 <= heard.count(phrase) <= 21
    assert heard.replace(phrase, "").strip() == sentence


@pytest.mark.parametrize(
    "filler", [silence, lambda seconds: noise(seconds, 0.01), tune], ids=["silence", "noise", "music"]
)
def test_cues_start_and_end_with_the_speech(stt, filler):
    parts, times = [], []
    for number, gap in [(1, 20), (2, 6), (3, 45), (4, 5)]:
        parts += [filler(gap), speech([number], pause=0)[0]]
        end = sum(map(len, parts)) / RATE
        times.append((end - len(parts[-1]) / RATE, end))
    segments = stt.transcribe(np.concatenate([*parts, filler(8)])).segments
    assert words(" ".join(segment.text for segment in segments)) == words(speech([1, 2, 3, 4])[1])
    for start, end in times:  # a sentence may be more than one cue
        inside = [segment for segment in segments if start - 0.4 < segment.start < end]
        assert (inside[0].start, inside[-1].end) == pytest.approx((start, end), abs=0.4)
        segments = segments[len(inside) :]
    assert not segments


def test_ten_minutes_lose_no_word_and_do_not_drift(tiny):
    order = np.concatenate([np.random.default_rng(seed).permutation(12) for seed in range(18)])
    samples, text, times = speech(order)
    seen = []
    result = tiny.transcribe(samples, language="en", progress=lambda done, total: seen.append(done))
    assert result.duration > 570
    assert error_rate(text, result.text) < 0.01
    assert all(one.start < one.end <= two.start for one, two in pairwise(result.segments))
    starts = np.array(times)[:, 0]
    assert np.median([np.abs(starts - segment.start).min() for segment in result.segments[-20:]]) < 0.1
    assert result.segments[-1].end == pytest.approx(times[-1][1], abs=0.25)
    assert len(seen) > 15
    assert seen == sorted(seen)
    assert seen[-1] == result.duration


def test_speech_without_pauses_loses_and_doubles_nothing_at_the_cuts(stt):
    samples, text, _ = speech([*range(12), *range(11, -1, -2), *range(10, -1, -2), 7, 2, 9], pause=0)
    assert len(samples) > 60 * RATE
    heard = stt.transcribe(samples).text
    assert len(words(heard)) == len(words(text))
    assert error_rate(text, heard) < 0.02


@pytest.mark.parametrize("pause", [0.3, 4])
def test_each_part_is_in_its_own_language_unless_one_is_named(stt, pause):
    samples = np.concatenate([VOICE, silence(pause), read(DATA / "german.opus"), silence(pause), speech([4, 5, 6])[0]])
    result = stt.transcribe(samples)
    assert [one.language for one in result.segments if "Berlin" in one.text] == ["de"]
    assert {"library", "table", "morgen", "zeit", "rain", "street"} <= set(words(result.text))
    assert (result.segments[0].language, result.segments[-1].language) == ("en", "en")
    assert {segment.language for segment in stt.transcribe(samples, language="en").segments} == {"en"}


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [
        ("a.wav", "pcm_mulaw", 8000),
        ("a.wav", "pcm_s24le", 96_000),
        ("a.wav", "pcm_f64le", 22_050),
        ("a.ogg", "libopus", 48_000),
        ("a.wma", "wmav2", 44_100),
        ("a.mp4", "aac", 44_100),
        ("a.mkv", "flac", 32_000),
    ],
)
def test_every_encoding_gives_the_same_text(stt, tmp_path, name, codec, rate):
    path = write_media(tmp_path / name, speech([1, 2, 3], rate=rate)[0], codec, rate)
    assert words(stt.transcribe(path).text) == words(TEXT)


def test_a_video_whose_audio_starts_late(stt, tmp_path):
    samples, _, [(start, end)] = speech([3])
    path = write_media(tmp_path / "late.mkv", samples, "aac", start=5, video_seconds=9)
    assert_times(stt.transcribe(path).segments, [(5 + start, 5 + end)])


def test_a_truncated_file_gives_its_good_part(stt, tmp_path):
    content = write_media(tmp_path / "a.wav", VOICE, "pcm_s16le").read_bytes()
    with pytest.warns(HearseeWarning, match="cut short"):
        result = stt.transcribe(io.BytesIO(content[: len(content) * 3 // 4]))
    assert words(result.text)[:15] == words(TEXT)[:15]


def test_nothing_is_cut_off_when_the_tokens_run_out(tiny, monkeypatch):
    monkeypatch.setitem(model_of(tiny).spec.__dict__, "max_tokens", 30)
    samples, text, _ = speech(range(10))
    assert error_rate(text, tiny.transcribe(samples, language="en").text) < 0.04


def test_a_short_context_that_goes_wrong_is_redone_in_full(stt, monkeypatch):
    encode, contexts = model_of(stt).encode, []

    def garbled_when_short(power, context):
        contexts.append(len(context.positions))
        encoded = encode(power, context)
        if contexts[-1] < 1500:
            encoded |= {name: encoded[name][::-1] for name in ("cross_9", "cross_11")}  # the heads in reverse
        return encoded

    monkeypatch.setattr(model_of(stt), "encode", garbled_when_short)
    assert words(stt.transcribe(VOICE, language="en").text) == words(TEXT)
    assert contexts[0] < contexts[1] == 1500


def test_unsure_text_is_sampled_repeatably(tiny, monkeypatch):
    decode, temperatures = review.decode, []

    def recording(model, attempts, stop):
        temperatures.extend(attempt.temperature for attempt in attempts)
        decode(model, attempts, stop)

    monkeypatch.setattr(review, "decode", recording)
    monkeypatch.setattr(review, "_WRONG", 0)
    first = tiny.transcribe(VOICE, language="en")
    assert temperatures == [0, 0.2, 0.5, 0.8]
    assert words(first.text) == words(TEXT)
    assert tiny.transcribe(VOICE, language="en") == first


def test_memory_does_not_grow_with_length(tiny, tmp_path):
    def peak(minutes):
        path = write_media(tmp_path / "a.flac", np.tile(speech([0], pause=58)[0], minutes), "flac")
        tracemalloc.start()
        count = sum(1 for _ in tiny.stream(path, language="en"))
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert count == minutes
        return most

    peak(5)  # loads the second copy of the model, and its buffers
    assert peak(60) < peak(20) + 15e6  # the 40 minutes would be 154 MB of samples, or 77 MB of features


def test_only_stream_is_lazy_and_it_can_be_abandoned(tiny):
    missing = tiny.stream("missing.wav")
    with pytest.raises(MediaError):
        next(missing)
    stream = tiny.stream(speech(list(range(12)) * 20)[0])
    assert words(next(stream).text)[:4] == ["please", "close", "the", "door"]
    stream.close()
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("hearsee")]


def test_threads_may_share_one_transcriber(tiny):
    clips = [speech([number, number + 1])[0] for number in range(6)]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(tiny.transcribe, clips)) == list(map(tiny.transcribe, clips))


def test_without_skipping_silence_the_text_is_the_same(stt):
    assert words(stt.transcribe(VOICE, skip_silence=False).text) == words(TEXT)


def test_save_never_replaces_the_input(tiny, tmp_path):
    path = write_media(tmp_path / "talk", VOICE, "flac", format="flac")
    with pytest.raises(MediaError, match="is the input"):
        tiny.transcribe(path).save(path)


@pytest.mark.parametrize(
    ("audio", "cause"),
    [(np.zeros((2, 99)), "mono"), (np.full(99, np.nan), "NaN"), (np.zeros(99, np.int64), "int64"), (b"RIFF", "bytes")],
)
def test_unusable_samples_are_refused(tiny, audio, cause):
    with pytest.raises(MediaError, match=cause):
        tiny.transcribe(audio)


def test_languages_may_be_typed_as_locales(tiny):
    assert tiny.transcribe(silence(1), language="pt_BR").language == "pt"
    with pytest.raises(OptionError, match="'klingon' is not a language code"):
        tiny.transcribe(silence(1), language="klingon")


@pytest.mark.parametrize("options", [{"device": "cuda"}, {"threads": 0}, {"precision": "int3"}])
def test_bad_options_are_refused(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        hearsee.Transcriber("tiny", **options)


@pytest.mark.skipif(not SHARED_SPEECH.is_dir(), reason="the speech corpus is not beside the checkout")
def test_real_recordings(stt):
    with (SHARED_SPEECH / "index.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    chapter = [row for row in rows if row["chapter"] == "3080-5032"]
    result = stt.transcribe(np.concatenate([read(SHARED_SPEECH / row["path"]) for row in chapter]))
    assert error_rate(" ".join(row["text"] for row in chapter), result.text) < 0.12
    for row in {row["language"]: row for row in rows}.values():
        assert stt.transcribe(SHARED_SPEECH / row["path"]).language == row["language"]
