import json

import numpy as np
import pytest
from support import speech

import hearsee
from hearsee.engine.graph import Graph
from hearsee.engine.profile import Calls
from hearsee.engine.session import Session


def test_kernels_are_counted_over_all_calls_and_sorted_by_time(tmp_path):
    graph = Graph(tmp_path / "toy.weights")
    x = graph.op("Neg", graph.input("x", np.float32, [256, 1024]))
    for _ in range(3):
        x = graph.op("MatMul", x, np.eye(1024, dtype=np.float32))
    graph.save(tmp_path / "toy.onnx", {"y": x})
    session, x = Session(tmp_path / "toy.onnx", threads=1), np.ones((256, 1024), np.float32)
    session(x=x)
    with hearsee.Profile() as profile:
        for _ in range(11):
            session(x=x)
    session(x=x)
    counts = [(one.graph, one.op, one.device, round(one.calls)) for one in profile.kernels]
    assert counts == [("toy", "MatMul", "cpu", 33), ("toy", "Neg", "cpu", 11)]
    assert profile.stages["toy graph",].count == 11


@pytest.mark.parametrize("count", [1, 4, 5, 9, 100, 12_345])
def test_samples_stay_few_and_evenly_spread(count):
    calls = Calls()
    for number in range(1, count + 1):
        if calls.wants_next():
            calls.samples.append(number)
    assert 1 <= len(calls.samples) <= 4
    assert calls.samples == list(range(calls.stride, count + 1, calls.stride))


def test_a_transcription_gives_stages_kernels_memory_and_a_chrome_trace(tiny, tmp_path):
    voice = speech([1, 2])[0]
    with hearsee.Profile() as profile:
        text = tiny.transcribe(voice).text
    assert text == tiny.transcribe(voice).text
    assert str(profile).startswith("STAGE")
    assert all(word in str(profile) for word in ("read audio", "  encoder graph", "MatMulNBits", "process, at most"))
    profile.save_chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_bytes())["traceEvents"]
    (decode,) = (event for event in events if event["name"] == "decode")
    steps = [event for event in events if event["name"] == "decoder graph"]
    assert len(steps) == profile.stages["decode", "decoder graph"].count > 10
    assert all(decode["ts"] <= step["ts"] <= decode["ts"] + decode["dur"] - step["dur"] for step in steps)
    assert any(event["name"] == "MatMulNBits" for event in events)


def test_only_one_profile_runs_at_a_time():
    with hearsee.Profile(), pytest.raises(hearsee.OptionError, match="one runs at a time"), hearsee.Profile():
        pass
