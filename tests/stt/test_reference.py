"""The float32 path against the model and greedy search of transformers."""

import json

import numpy as np
import pytest
from searches import window_of
from support import DATA, RATE, checkpoint, copy_checkpoint, model_of, read, speech

import hearsee
from hearsee.stt.decoding import Attempt, decode
from hearsee.stt.whisper.context import Context

torch = pytest.importorskip("torch", reason="the comparison with transformers needs the `reference` extra")
transformers = pytest.importorskip("transformers")


def features_of(samples, bins):
    extractor = transformers.WhisperFeatureExtractor(feature_size=bins)
    return extractor(samples, sampling_rate=RATE, return_tensors="pt").input_features


@pytest.mark.parametrize("size", ["tiny", "tiny.en"])
def test_greedy_tokens_and_languages_equal_those_of_transformers(size):
    try:
        model = model_of(hearsee.Transcriber(size, precision="float32"))
    except hearsee.ModelError as error:
        if size == "tiny" or "refused" not in str(error):
            raise
        pytest.skip(str(error))
    theirs = transformers.WhisperForConditionalGeneration.from_pretrained(checkpoint(size))
    clips = [speech([1])[0], speech(range(12))[0][: 29 * RATE], speech([5, 6, 7], pause=1.5)[0]]
    clips += [read(DATA / "german.opus")] if model.spec.languages else []

    windows = [window_of(samples, 80) for samples in clips]
    language = None if model.spec.languages else "en"
    attempts = [Attempt(window, model.encode(window.power, Context.full()), language) for window in windows]
    decode(model, attempts)  # as one batch, whose rows end at different steps
    for samples, attempt in zip(clips, attempts, strict=True):
        settings = {"task": "transcribe"} if model.spec.languages else {}
        expected = theirs.generate(
            features_of(samples, 80), return_timestamps=True, force_unique_generate_call=True, **settings
        )
        assert [*model.spec.prompt(attempt.language), *attempt.draft.tokens, model.spec.end] == expected[0].tolist()


def test_a_distilled_bfloat16_sharded_checkpoint_with_128_mel_bins_gives_the_same_logits(tmp_path):
    """On random weights, with an output matrix of its own."""
    sizes = {"d_model": 128, "encoder_attention_heads": 2, "decoder_attention_heads": 2, "num_mel_bins": 128}
    sizes |= {"encoder_layers": 3, "decoder_layers": 1, "encoder_ffn_dim": 192, "decoder_ffn_dim": 160}
    folder = copy_checkpoint(tmp_path / "twin", **sizes, tie_word_embeddings=False)
    (folder / "model.safetensors").unlink()
    torch.manual_seed(0)
    twin = transformers.WhisperForConditionalGeneration(
        transformers.WhisperConfig(**json.loads((folder / "config.json").read_bytes()))
    )
    for parameter in twin.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)  # biases and gains start at 0 and 1, which hides faults
    twin.to(torch.bfloat16).save_pretrained(folder, max_shard_size="10MB")
    assert len(list(folder.glob("model-*.safetensors"))) > 1

    samples, tokens = speech([1])[0], [50258, 50259, 50359, 50364, 440, 1331]
    with torch.no_grad():
        expected = twin.float().eval()(features_of(samples, 128), decoder_input_ids=torch.tensor([tokens])).logits
    model = model_of(hearsee.Transcriber(folder, precision="float32"))
    with model.start([model.encode(window_of(samples, 128).power, Context.full())]) as batch:
        logits = [scores[0].listed() for scores in batch.prompt([tokens[:3]])]
        logits += [batch.step([token])[0].listed() for token in tokens[3:]]
    allowed = np.delete(np.arange(model.spec.vocabulary_size), model.spec.suppressed)
    np.testing.assert_allclose(np.stack(logits)[:, allowed], expected[0, [0, 2, 3, 4, 5]][:, allowed], atol=1e-3)
