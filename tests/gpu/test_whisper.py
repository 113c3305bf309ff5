"""The real whisper-tiny on a GPU, against the CPU."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from searches import hard_attempts, window_of
from support import DATA, SHARED_SPEECH, copy_checkpoint, folder_of, model_of, read, speech, words

import hearsee
from hearsee.engine import gpu_layers
from hearsee.engine.attention_check import attention_fault
from hearsee.engine.placement import Build, Placement
from hearsee.stt.decoding import Attempt, decode
from hearsee.stt.whisper.context import Context

HUMAN = SHARED_SPEECH / "jfk.wav"
VOICE = read(HUMAN) if HUMAN.exists() else speech([1, 2, 3])[0]
SHORT, SHORT_TEXT, _ = speech([1])


@cache
def on(device, precision="auto"):
    return hearsee.Transcriber("tiny", device=device, precision=precision)


def test_float32_gives_the_tokens_languages_and_probabilities_of_the_cpu():
    windows, found = [window_of(VOICE), window_of(read(DATA / "german.opus")[:64_000])], []
    for model in (model_of(on(device, "float32")) for device in ("cpu", "gpu")):
        attempts = [Attempt(one, model.encode(one.power, Context.short(len(one), 0.2)), None) for one in windows]
        decode(model, attempts)  # as one batch, whose rows end at different steps
        found.append(attempts)
    for cpu, gpu in zip(*found, strict=True):
        assert (gpu.language, gpu.draft.tokens) == (cpu.language, cpu.draft.tokens)
        figures = ([one.no_speech, one.wordless, *one.draft.log_probs] for one in (gpu, cpu))
        np.testing.assert_allclose(*figures, atol=1e-3)


def test_looking_ahead_takes_the_same_turns_as_on_the_cpu():
    cpu, gpu = (hard_attempts(model_of(on(device, "float32")), True, (4, 7)) for device in ("cpu", "gpu"))
    plain = hard_attempts(model_of(on("cpu", "float32")), False, (4, 7))
    assert [one.draft.tokens for one in gpu] == [one.draft.tokens for one in cpu]
    assert [one.draft.tokens for one in gpu] != [one.draft.tokens for one in plain]
    np.testing.assert_allclose(*(np.concatenate([one.draft.log_probs for one in run]) for run in (gpu, cpu)), atol=1e-3)


def test_beams_prompts_and_word_times_are_those_of_the_cpu():
    audio = read(DATA / "german.opus")[:48_000]
    cpu, gpu = (on(one, "float32").transcribe(audio, language="de", beams=4, hotwords="Zug") for one in ("cpu", "gpu"))
    assert gpu.text == cpu.text
    starts = ([word.start for one in each.segments for word in one.words] for each in (gpu, cpu))
    np.testing.assert_allclose(*starts, atol=0.021)


@pytest.mark.parametrize("precision", ["auto", "float16", "int8"])
def test_lower_precisions_give_the_same_words(gpu, precision):
    assert words(on("gpu", precision).transcribe(VOICE).text) == words(on("cpu", "float32").transcribe(VOICE).text)
    assert on("gpu", precision).device == gpu


def test_no_heavy_node_runs_on_the_cpu_and_little_crosses_for_a_token(gpu):
    stt = on("gpu")
    with hearsee.Profile() as profile:
        stt.transcribe(SHORT, language="en")
    assert {(one.graph, one.op) for one in profile.kernels if one.device != gpu.id} <= {("encoder", "Identity")}
    assert {one.graph for one in profile.kernels} == {"encoder", "cross", "decoder"}
    assert all("MatMul" in one.op or "Attention" in one.op for one in profile.kernels[:2])

    model = model_of(stt)
    with model.start([model.encode(window_of(SHORT).power, model.short_context(300))]) as batch:
        batch.step([model.spec.start])
        with hearsee.Profile() as profile:
            batch.step([model.spec.transcribe])
    assert (profile.copies["to"].count, profile.copies["to"].total) == (1, 8)
    assert profile.copies["from"].count == 1
    assert profile.copies["from"].total < 0.06 * 4 * model.spec.vocabulary_size


def test_threads_may_share_one_transcriber():
    clips = [speech([number]) for number in (0, 1, 2)]
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(lambda clip: on("gpu").transcribe(clip[0], language="en").text, clips)
    assert [words(text) for text in found] == [words(clip[1]) for clip in clips]


def test_parts_that_would_overflow_float16_run_in_float32(gpu, tmp_path):
    parts = ["encoder.layers.1.self_attn", "decoder.layers.2.self_attn"]

    def inflate_values(tensors):
        for part in parts:
            tensors[f"model.{part}.v_proj.weight"] *= 2**17
            tensors[f"model.{part}.v_proj.bias"] *= 2**17
            tensors[f"model.{part}.out_proj.weight"] /= 2**17

    stt = hearsee.Transcriber(copy_checkpoint(tmp_path / "loud", inflate_values), device="gpu")
    assert words(stt.transcribe(SHORT, language="en").text) == words(SHORT_TEXT)
    if gpu.float16:
        assert json.loads((folder_of(stt) / "report.json").read_bytes())["kept_in_float32"] == parts


def test_a_wrong_kernel_is_caught_by_the_probe_and_named_by_a_trace(tmp_path, monkeypatch):
    sound = gpu_layers.biased_gelu

    def wrong_in_the_third_layer(graph, x):
        return graph.op("Relu", x) if list(graph.taps)[-1] == "encoder.layers.2.mlp.normalised" else sound(graph, x)

    monkeypatch.setattr(gpu_layers, "biased_gelu", wrong_in_the_third_layer)
    folder = copy_checkpoint(tmp_path / "model", unseen=True)  # so that it is compiled anew
    reference = on("cpu", "float32").trace(SHORT)
    with pytest.warns(hearsee.HearseeWarning, match="encoding differs from the CPU's .* plain kernels"):
        stt = hearsee.Transcriber(folder, device="gpu", precision="float32")
    assert reference.first_divergence(stt.trace(SHORT), tolerance=1e-3) is None

    monkeypatch.setenv("HEARSEE_SKIP_GPU_CHECKS", "1")
    monkeypatch.setattr(Placement, "_first_build", lambda self: Build("float32", True, False, "plain attention"))
    planted = hearsee.Transcriber(folder, device="gpu", precision="float32").trace(SHORT)
    assert reference.first_divergence(planted).name == "encoder.layers.2.mlp"


def test_with_the_checks_skipped_a_trace_finds_what_is_wrong_with_lavapipe(gpu, monkeypatch):
    monkeypatch.setenv("HEARSEE_SKIP_GPU_CHECKS", "1")
    unchecked = hearsee.Transcriber("tiny", device="gpu", precision="float32")
    first = on("cpu", "float32").trace(SHORT).first_divergence(unchecked.trace(SHORT), tolerance=1e-3)
    assert (first and first.name) == ("encoder.layers.0.self_attn.mixed" if attention_fault(gpu) else None)
