import pytest
from compare_speech import own_samples, relative_error
from speech import PIPER, STORY

import hearsee
from hearsee.tts.supertonic.model import Supertonic


def test_the_makers_files_and_the_vulkan_bundle_give_what_they_do_on_the_cpu(makers, bundle, gpu):
    for model, options in ((makers, {}), (bundle, {"backend": "vulkan"})):
        speakers = [hearsee.Speaker(model, device=one, **options) for one in ("gpu", "cpu")]
        assert speakers[0].device == gpu
        for text, frames in (("A.", 4), ("The train was late.", 90), ("x" * 246, 1000)):
            assert relative_error(*(own_samples(one, text, frames, 3) for one in speakers)) < 1e-4


def test_the_latent_stays_on_the_gpu_through_the_steps(makers):
    speaker, copied = hearsee.Speaker(makers, device="gpu"), []
    for steps in (2, 12):
        with hearsee.Profile() as profile:
            speaker.speak("Hello there.", steps=steps)
        copied.append([profile.copies[way].total for way in ("to", "from")])
    assert copied[1] == [copied[0][0] + 10 * 4, copied[0][1]]


def test_a_gpu_that_fails_in_mid_passage_loses_and_doubles_nothing(makers, tts, monkeypatch):
    speaker, say, failures = hearsee.Speaker(makers, device="gpu"), Supertonic.say, [hearsee.DeviceError("a hiccup")]

    def failing(self, take):
        for piece in say(self, take):
            yield piece
            if failures:
                raise failures.pop()

    expected = tts.speak(STORY).samples
    monkeypatch.setattr(Supertonic, "say", failing)
    with pytest.warns(hearsee.HearseeWarning, match="a hiccup"):
        assert relative_error(speaker.speak(STORY).samples, expected) < 1e-4


def test_a_piper_voice_runs_there_too(piper, gpu):
    speaker = hearsee.Speaker(PIPER, device="gpu")
    assert speaker.device == gpu
    assert relative_error(speaker.speak("Yes.").samples, piper.speak("Yes.").samples) < 1e-2
