"""Whisper bundles that `exports/models.py` has made from the real whisper-tiny. HEARSEE_EXPORTS names their folder."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import DATA, error_rate, silence, speech, words

import hearsee

ROOT = Path(os.environ.get("HEARSEE_EXPORTS", "none"), "whisper_tiny")
pytestmark = pytest.mark.skipif("HEARSEE_EXPORTS" not in os.environ, reason="needs exported bundles")
VOICE, TEXT, _ = speech([1, 2])


@pytest.fixture(scope="module", params=sorted(one.parent.name for one in ROOT.glob("*/config.json")) or ["xnnpack"])
def bundle(request):
    return hearsee.Transcriber(ROOT, backend=request.param)


def test_speech_that_needs_more_than_the_cache_s_positions_is_whole(bundle):
    audio, text, _ = speech([*range(12), 0], pause=0.05)
    result = bundle.transcribe(np.concatenate([silence(5), audio]), prompt="Hello there. " * 99)
    assert error_rate(text, result.text) < 0.05
    assert (result.segments[0].start, result.segments[0].words) == (pytest.approx(5, abs=0.3), None)
    assert max(map(len, (one for one in result.render("srt").splitlines() if "-->" not in one))) <= 42


def test_the_language_is_detected_and_faint_speech_is_heard(bundle):
    result = bundle.transcribe(VOICE / 1000)
    assert (words(result.text), result.language) == (words(TEXT), "en")


@pytest.mark.parametrize(("options", "name"), [({"words": True}, "word times"), ({"beams": 5}, "beam search")])
def test_what_it_cannot_do_is_refused_by_name(bundle, options, name):
    with pytest.raises(hearsee.OptionError, match=name):
        bundle.transcribe(VOICE, **options)


def test_a_file_on_its_own_needs_the_tokenizer(tmp_path):
    (path := tmp_path / "deep" / "whisper.pte").parent.mkdir()
    path.symlink_to(next(ROOT.glob("xnnpack/*.pte")).absolute())
    with pytest.raises(hearsee.ModelError, match=r"lacks .*tokenizer\.json"):
        hearsee.Transcriber(path)
    shutil.copy(ROOT / "tokenizer.json", tmp_path)
    assert words(hearsee.Transcriber(path).transcribe(VOICE).text) == words(TEXT)


def test_one_on_the_hub_is_fetched_once_with_its_tokenizer(hub):
    files = [ROOT / "tokenizer.json", *ROOT.glob("xnnpack/*")]
    hub.revisions["main"] = ("a" * 40, {one.relative_to(ROOT).as_posix(): one.read_bytes() for one in files})
    command = "-m", "hearsee", "transcribe", DATA / "sentences.opus", "-m", hub.repository, "--duration", "1.3"
    assert words(hub.python(*command).stdout) == words(speech([0])[1])
    hub.requests.clear()
    assert (words(hub.python(*command).stdout), hub.requests) == (words(speech([0])[1]), [])
