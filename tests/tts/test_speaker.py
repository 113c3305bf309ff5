import itertools
import re
import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pysubs2
import pytest
from speech import STORY
from support import error_rate, read

import hearsee
from hearsee.media.effects import resampled, sounding
from hearsee.media.replacements import Replacements
from hearsee.tts.piper.model import Piper
from hearsee.tts.proofing import Proofer, faults_between
from hearsee.tts.supertonic.model import Supertonic
from hearsee.tts.text.passages import Passage
from hearsee.tts.text.words import Wording

VARIED = (
    "The museum opens at 9:30 am and tickets cost $12.50. In 1984 the town had 23,000 people, and 45% of them worked "
    "at the port. “Is it far?” she asked. No, it is only 3 km from the station, on the 2nd street to the left.\n\n"
    "Please call 555-0199 before March 5, 2027. The water was 18.5 degrees, so we swam for an hour and walked home."
)


def heard(stt, audio):
    return stt.transcribe(resampled(audio.samples, audio.sample_rate, 16_000), language="en")


def test_streamed_audio_equals_unstreamed_audio_however_the_text_arrives(tts):
    whole = tts.speak(STORY, language="en")
    for text in (STORY, iter(STORY)):
        chunks = list(tts.stream(text, language="en"))
        assert np.array_equal(np.concatenate([one.samples for one in chunks]), whole.samples)
        assert [one.start for one in chunks[1:]] == pytest.approx(np.cumsum([one.duration for one in chunks])[:-1])
    assert chunks[0].duration < 0.5
    assert not np.array_equal(tts.speak(STORY, language="en", seed=1).samples, whole.samples)


def test_speech_starts_before_the_text_has_ended_and_leaving_does_not_wait_for_it(tts):
    more = threading.Event()

    def reply():
        yield from ("Good ", "morning. ", "It")
        more.wait(20)

    chunks = tts.stream(reply())
    assert len(next(chunks).samples)
    chunks.close()
    assert not more.is_set()
    more.set()


def test_an_endless_text_is_made_only_a_little_ahead(tts):
    given = []
    chunks = tts.stream(given.append(1) or "On and on it goes. " for _ in iter(int, 1))
    next(chunks)
    time.sleep(0.3)
    chunks.close()
    assert len(given) < 80


@pytest.mark.parametrize("text", ["", " \n", "?!…", "😀", "<pause 0>"])
def test_a_text_without_words_is_refused(tts, text):
    with pytest.raises(hearsee.InputError, match="nothing to say"):
        list(tts.stream(text))


def test_what_the_model_lacks_is_skipped_and_reported_and_a_foreign_script_is_refused(tts, piper):
    for speaker in (tts, piper):
        with pytest.warns(hearsee.HearseeWarning, match="skipped: 👍 ก$"):
            assert np.array_equal(speaker.speak("Well 👍 done ก.").samples, speaker.speak("Well done .").samples)
        with pytest.raises(hearsee.InputError, match="cannot read Thai letters"):
            speaker.speak("สวัสดีครับ")
    assert not np.array_equal(tts.speak("über").samples, tts.speak("uber").samples)


@pytest.mark.parametrize(
    "options", [{"language": "zh"}, {"speed": 0}, {"speed": float("nan")}, {"steps": 2.5}, {"seed": -1}, {"pause": -1}]
)
def test_wrong_options_are_refused_at_the_call(tts, options):
    with pytest.raises(hearsee.OptionError):
        tts.stream("Hello.", **options)


def test_pronunciations_of_a_wrong_type_are_refused(tts):
    with pytest.raises(hearsee.OptionError, match="a file or a mapping, not 5"):
        tts.stream("Hello.", pronunciations=5)


@pytest.mark.parametrize("speed", [0.25, 0.5, 2, 4])
def test_past_the_model_s_good_speeds_the_audio_is_stretched_at_the_same_pitch(piper, monkeypatch, speed):
    def tone(self, take):
        assert 0.8 <= take.speed <= 1.25
        yield np.sin(np.arange(round(44_100 / take.speed)) * 2 * np.pi * 200 / 22_050, dtype=np.float32) / 2

    monkeypatch.setattr(Piper, "say", tone)
    audio = piper.speak("Hello.", speed=speed)
    assert audio.duration == pytest.approx(2 / speed, rel=0.06)
    assert np.abs(np.fft.rfft(audio.samples)).argmax() / audio.duration == pytest.approx(200, abs=4)


def test_real_speech_is_heard_as_it_was_written(piper, stt):
    audio, words = piper.speak(VARIED), Wording(None, "en", Replacements(None))
    text = re.sub(r"(\d)\.(\d\d ?[ap])", r"\1:\2", heard(stt, audio).text)  # it may write 9:30 am as 9.30am
    assert error_rate(*(words.spoken(one).replace("-", " ") for one in (VARIED, text))) < 0.05
    assert np.array_equal(piper.speak("Same seed.").samples, piper.speak("Same seed.").samples)
    assert len(piper.speak("Same seed.", seed=1).samples) != len(piper.speak("Same seed.").samples)


def test_a_piper_voice_without_noise_gives_what_piper_does(piper, monkeypatch):
    from piper import PiperVoice, SynthesisConfig

    usual, text = piper._family._settings.inference, "A quiet morning, at last."
    monkeypatch.setattr(usual, "noise_scale", 0), monkeypatch.setattr(usual, "noise_w", 0)
    settings = SynthesisConfig(noise_scale=0, noise_w_scale=0, normalize_audio=False)
    [expected] = PiperVoice.load(piper.paths[0]).synthesize(text, settings)
    assert np.allclose(piper.speak(text).samples, expected.audio_float_array, atol=1e-3)
    assert piper._placement.current()[0]._vocoder  # so that was in pieces


def test_a_pause_is_as_long_as_it_was_asked_to_be_and_captions_lie_on_the_speech(piper, tmp_path):
    audio = piper.speak("It costs $5 <laugh> & more. <pause 2s> Then <i>we</i> left.")
    first, second = audio.captions
    assert (first.text, second.start - first.end) == ("It costs $5 & more.", pytest.approx(2.04, abs=0.05))
    middle, rate = round((first.end + 1) * audio.sample_rate), audio.sample_rate
    assert sounding(audio.samples[:middle], rate)[1] / rate == pytest.approx(first.end, abs=0.02)
    assert (middle + sounding(audio.samples[middle:], rate)[0]) / rate == pytest.approx(second.start, abs=0.02)
    audio.save(tmp_path / "a.vtt")
    assert "&lt;i&gt;we" in (tmp_path / "a.vtt").read_text()


def test_captions_hold_all_of_the_text_in_short_cues(tts, tmp_path):
    tts.save(STORY, tmp_path / "a.wav", captions=tmp_path / "a.srt", quick_start=False)
    cues = pysubs2.load(tmp_path / "a.srt")
    assert " ".join(one.text for one in cues).split() == STORY.split()
    assert max(len(one.text) for one in cues) <= 84
    assert all(a.start < a.end <= b.start for a, b in itertools.pairwise(cues))


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "opus", "m4a", "aac"])
def test_every_format_holds_the_speech(piper, tmp_path, suffix):
    audio = piper.speak("A short test of the format.")
    audio.save(path := tmp_path / f"a: b.{suffix}")
    found = read(path, audio.sample_rate)
    assert len(found) == pytest.approx(len(audio.samples), abs=0 if suffix in ("wav", "flac") else 2100)
    assert np.correlate(np.pad(found, (0, 2000)), audio.samples).max() > 0.8 * np.square(audio.samples).sum()


def test_verify_retakes_a_passage_that_lost_a_word_and_owns_up_when_no_take_is_whole(piper, monkeypatch):
    text, say, takes = "The quick brown fox jumps over the lazy dog at 5:30.", Piper.say, []

    def forgetful(self, take):
        takes.append(take.text)
        return say(
            self,
            replace(take, **{"text": take.text.replace("lazy ", "") if len(takes) <= bad else take.text}),
        )

    monkeypatch.setattr(Piper, "say", forgetful)
    for bad, expected in ((0, 1), (1, 2)):  # noqa: B007
        takes.clear()
        assert (piper.speak(text, verify=True).doubts, len(takes)) == ([], expected)
    bad = 99
    with pytest.warns(hearsee.HearseeWarning, match="'lazy' is missing"):
        assert piper.speak(text, verify=True).doubts == [text]


@pytest.mark.parametrize(
    ("heard_as", "is_bad"),
    [
        ("Mr Gray's well known cafe is open to day", False),
        ("Mr. Grey's well-known café open today.", True),
        ("Mr. Grey's well-known well-known café is open today.", True),
        ("Mr. Grey's café is open today", True),
        ("", True),
    ],
)
def test_another_spelling_is_no_fault_but_a_dropped_or_doubled_word_is(heard_as, is_bad):
    assert bool(faults_between("Mr. Grey's well-known café <sigh> is open today.", heard_as)) == is_bad


@pytest.mark.parametrize("language", ["en", None])
@pytest.mark.parametrize(
    ("text", "heard_as", "is_bad"),
    [
        ("Take two of the small white pills daily.", "Take 2 daily.", True),
        ("He bought twenty very large red apples.", "He bought 20 apples.", True),
        ("He bought ten of them.", "He bought 10 them.", True),
        ("He bought a hundred and five apples.", "He bought 105 apples.", False),
        ("Come at 5:30.", "Come at 530.", False),
        ("Twenty came at 5:30.", "20 came at 5.30.", False),
        ("Call 555-0199.", "Call 5550199.", False),
    ],
)
def test_a_number_may_be_heard_in_digits_but_hides_no_missing_words(tts, language, text, heard_as, is_bad):
    transcript, wording = (
        SimpleNamespace(text=heard_as, language="en"),
        Wording(tts._script, language, Replacements(None)),
    )
    proofer = Proofer(
        SimpleNamespace(languages=["en"], transcribe=lambda *_, **__: transcript), language, wording.spoken
    )
    assert bool(proofer.faults(np.zeros(160, np.float32), 16_000, Passage(wording.words(text)))) == is_bad


def test_nothing_stays_in_the_cache_when_there_is_nothing_to_go_on_from(tts, tmp_path, empty_cache):
    tts.save("Hello.", tmp_path / "a.wav")
    with pytest.raises(hearsee.InputError, match="nothing to say"):
        tts.save("?!", tmp_path / "b.wav")
    assert not list((empty_cache / "unfinished").iterdir())


def test_an_interrupted_book_goes_on_where_it_stopped_and_gives_the_same_file(tts, tmp_path, monkeypatch, empty_cache):
    book, say, takes = (STORY + "\n\n") * 6, Supertonic.say, []

    def counted(self, take):
        if len(takes) == limit:
            raise KeyboardInterrupt
        takes.append(take.text)
        return say(self, take)

    monkeypatch.setattr(Supertonic, "say", counted)
    limit = None
    tts.save(book, tmp_path / "whole.flac", captions=tmp_path / "whole.srt")
    all_takes, limit = list(takes), 9
    for seed in (5, 0):  # what was made with another seed is not used
        takes.clear()
        with pytest.raises(KeyboardInterrupt):
            tts.save(book, tmp_path / "book.flac", captions=tmp_path / "book.srt", seed=seed)
    assert not list(tmp_path.glob("*book*")) + list(tmp_path.glob(".*"))
    [spool] = (one for one in (empty_cache / "unfinished").iterdir() if not one.suffix)
    spool.write_bytes(spool.read_bytes()[:-1000])  # as after a power cut
    takes.clear()
    limit = None
    tts.save(book, tmp_path / "book.flac", captions=tmp_path / "book.srt")
    assert (takes, spool.exists()) == (all_takes[8:], False)
    for suffix in ("flac", "srt"):
        assert (tmp_path / f"book.{suffix}").read_bytes() == (tmp_path / f"whole.{suffix}").read_bytes()
