import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import silence, speech

import hearsee
from hearsee import MediaError, Trace

TENSORS = {"z": np.array([3, 4], np.float16), "token@0": np.array([440]), "a": np.array([np.inf, np.nan, 1])}


def test_a_file_keeps_names_order_and_values_and_opens_in_numpy(tmp_path):
    Trace(TENSORS).save(tmp_path / "run")
    for loaded in (Trace.load(tmp_path / "run"), np.load(tmp_path / "run")):
        assert list(loaded) == list(TENSORS)
        np.testing.assert_equal(dict(loaded), TENSORS)
    assert Trace.load(tmp_path / "run").first_divergence(TENSORS, tolerance=0) is None


@pytest.mark.parametrize(
    ("changed", "name", "error", "note"),
    [
        ({"z": np.array([3, 4.5]), "a": np.zeros(3)}, "z", 0.1, ""),
        ({"z": np.array([3, 4.001]), "token@0": np.array([441])}, "token@0", np.inf, "other integers"),
        ({"z": np.array([3, np.nan])}, "z", np.inf, "NaN or Inf in other places"),
        ({"a": np.zeros(2)}, "a", np.inf, "shape (2,), not (3,)"),
    ],
)
def test_the_first_tensor_past_the_tolerance_is_named(changed, name, error, note):
    first = Trace(TENSORS).first_divergence(TENSORS | changed)
    assert (first.name, first.error, first.note) == (name, pytest.approx(error), note)


def test_traces_with_nothing_in_common_do_not_pass():
    with pytest.raises(MediaError, match="no tensor name in common"):
        Trace(TENSORS).first_divergence({"other": np.zeros(1)})


def test_a_pickle_is_never_loaded(tmp_path):
    np.savez(tmp_path / "run.npz", x=np.array([{}], object))
    with pytest.raises(MediaError, match=r"run\.npz: not a trace"):
        Trace.load(tmp_path / "run.npz")


@given(st.data())
def test_a_damaged_file_loads_or_is_refused_in_words(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "damaged.npz"
    Trace(TENSORS).save(path)
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    path.write_bytes(content[: data.draw(st.sampled_from([None, 0, 100, -10]))])
    try:
        outcome = set(Trace.load(path)) <= set(TENSORS)
    except MediaError as error:
        outcome = str(error).startswith(f"{path}: ")
    assert outcome


def test_int8_parts_ways_with_float32_in_the_encoder_and_both_decode_alike(tiny):
    voice = speech([1])[0]
    exact, rough = hearsee.Transcriber("tiny", precision="float32").trace(voice), tiny.trace(voice)
    assert exact.first_divergence(rough).name.startswith(("encoder.stem", "encoder.layers.0"))
    assert max(one.error for one in exact.compare(rough) if "@" not in one.name or one.name.endswith("@2")) < 0.5
    assert tiny.trace(voice).first_divergence(rough, tolerance=0) is None


def test_silence_has_no_trace(tiny):
    with pytest.raises(MediaError, match="no speech to trace"):
        tiny.trace(silence(2))
