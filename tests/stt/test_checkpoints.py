import json

import numpy as np
import pytest
from support import checkpoint, copy_checkpoint, error_rate, folder_of, speech

import hearsee
from hearsee import ModelError
from hearsee.stt.whisper.context import Context


def report(transcriber):
    return json.loads((folder_of(transcriber) / "report.json").read_bytes())


def test_a_published_checkpoint_earns_int8_and_a_listener(stt):
    assert report(stt)["kept_in_float"] == []
    assert report(stt)["listener"]


def test_a_part_that_int8_breaks_is_kept_in_float(tmp_path):
    def unbalance(tensors):
        """The scores stay the same, but one channel of each head's keys now takes all of their int8 range."""
        layer = "model.encoder.layers.1.self_attn"
        tensors[f"{layer}.k_proj.weight"][::64] *= 4096
        tensors[f"{layer}.q_proj.weight"][::64] /= 4096
        tensors[f"{layer}.q_proj.bias"][::64] /= 4096

    transcriber = hearsee.Transcriber(copy_checkpoint(tmp_path / "tuned", unbalance))
    assert report(transcriber)["kept_in_float"] == ["encoder.layers.1.self_attn"]
    samples, text, _ = speech([1, 2, 3])
    assert error_rate(text, transcriber.transcribe(samples).text) == 0


def test_a_copy_of_a_checkpoint_shares_its_compiled_graphs(tiny, tmp_path):
    for path in checkpoint().iterdir():
        (tmp_path / path.name).symlink_to(path)
    assert folder_of(hearsee.Transcriber(tmp_path / "model.safetensors")) == folder_of(tiny)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("model.safetensors", b"", "cut short"),
        ("model.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("config.json", b"{", "not valid JSON"),
        ("config.json", b'{"model_type": "bert"}', "not a Whisper model"),
        ("tokenizer.json", b"{}", "not a tokenizer"),
    ],
)
def test_a_damaged_checkpoint_names_the_cause(tmp_path, name, content, cause):
    (copy_checkpoint(tmp_path) / name).write_bytes(content)
    with pytest.raises(ModelError, match=cause):
        hearsee.Transcriber(tmp_path)


def test_weights_that_disagree_with_the_config_are_refused(tmp_path):
    with pytest.raises(ModelError, match=r"conv1\.weight has the shape \(384, 80, 3\)"):
        hearsee.Transcriber(copy_checkpoint(tmp_path, num_mel_bins=128))


def test_a_short_context_stands_for_all_1500_positions():
    for frames in range(1, 3001):
        context = Context.short(frames)
        assert np.exp(context.bias).sum() == pytest.approx(1500, abs=0.01)
        assert len(context.positions) % 2 == 0
        assert (np.diff(context.positions) > 0).all()
        assert context.frames >= frames
        assert context.rows.max() == context.frames // 2 - 1
