"""GGML files that are made from the real whisper-tiny."""

import struct

import numpy as np
import pytest
from ggml import FILE_TYPES, write_ggml
from huggingface_hub import hf_hub_download
from hypothesis import given, settings
from hypothesis import strategies as st
from support import checkpoint, error_rate, speech, words

import hearsee
from hearsee.stt.whisper.compiler import open_checkpoint

VOICE, TEXT, TIMES = speech([1, 2])
ERRORS = {"f16": 1e-3, "q8_0": 0.01, "q5_0": 0.06, "q5_1": 0.06, "q4_0": 0.12}  # what rounding to so many bits gives


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ggml")
    hf_hub_download("openai/whisper-tiny", "vocab.json", revision=checkpoint().name)  # which hearsee does not need
    return {kind: write_ggml(checkpoint(), folder / f"ggml-tiny-{kind}.bin", kind) for kind in FILE_TYPES}


@pytest.mark.parametrize("kind", FILE_TYPES)
def test_the_weights_and_tokens_are_those_of_the_checkpoint(files, kind):
    ours, theirs = open_checkpoint(files[kind]), open_checkpoint(checkpoint())
    assert vars(ours.spec) | {"alignment_heads": theirs.spec.alignment_heads} == vars(theirs.spec)
    assert ours.vocabulary.utf8(range(ours.spec.end)) == theirs.vocabulary.utf8(range(ours.spec.end))
    for read in (lambda one: one.embedding(), lambda one: one.feed_forward("encoder.layers.1.mlp")[2].weight):
        assert np.linalg.norm(read(ours) - read(theirs)) / np.linalg.norm(read(theirs)) < ERRORS[kind]


@pytest.mark.parametrize("kind", FILE_TYPES)
def test_whisper_cpp_transcribes_with_these_files(files, kind):
    peer = pytest.importorskip("pywhispercpp.model", reason="needs the `reference` extra")
    model = peer.Model(str(files[kind]), n_threads=2, redirect_whispercpp_logs_to=None)
    assert error_rate(TEXT, " ".join(one.text for one in model.transcribe(VOICE, language="en"))) < 0.15


def test_a_quantised_file_gives_text_and_word_times(files, tiny):
    result, expected = hearsee.Transcriber(files["q5_1"]).transcribe(VOICE), tiny.transcribe(VOICE)
    assert (words(result.text), result.language) == (words(TEXT), "en")
    ours, theirs = ([word.start for one in each.segments for word in one.words] for each in (result, expected))
    assert np.median(np.abs(np.subtract(ours, theirs))) < 0.1


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda content: content[:5_000_000], "damaged or incomplete"),
        (lambda content: content[:30], "ends too soon"),
        (lambda content: content[:44] + struct.pack("<i", 2) + content[48:], "before May 2023"),
        (lambda content: b"<!doctype html>", "a web page"),
        (lambda content: b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (lambda content: b"", "not a safetensors checkpoint or a GGML file"),
    ],
)
def test_a_bad_file_names_its_cause(files, tmp_path, spoil, cause):
    (path := tmp_path / "bad.bin").write_bytes(spoil(files["q4_0"].read_bytes()))
    with pytest.raises(hearsee.ModelError, match=cause):
        hearsee.Transcriber(path)


@settings(max_examples=15)
@given(st.integers(1, 14), st.sampled_from([0, 1, 3, 99, 2**31, 2**32 - 1]))
def test_a_damaged_header_is_a_model_error_or_harmless(files, place, value):
    with files["q8_0"].open("r+b") as file:
        header = file.read(64)
        try:
            file.seek(4 * place)
            file.write(struct.pack("<I", value))
            file.flush()
            assert open_checkpoint(files["q8_0"]).embedding().shape == (51_865, 384)
        except hearsee.ModelError as error:
            assert files["q8_0"].name in str(error)  # noqa: PT017
        finally:
            file.seek(0)
            file.write(header)
