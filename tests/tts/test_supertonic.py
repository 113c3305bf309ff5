"""On tiny networks with Supertonic's signatures, beside the makers' SDK on the same weights."""

import json
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
from compare_speech import own_samples, relative_error, sdk_for, sdk_samples
from side_files import write_side_files
from speech import ROWS, files_in, tiny_model

import hearsee
from hearsee.graphs.rewrites import products
from hearsee.tts.supertonic import compiler, model
from hearsee.tts.supertonic.script import LANGUAGES, ids_of

TEXT = "The morning train was late, so we walked"


@pytest.fixture(scope="module")
def sdk(makers):
    return sdk_for(makers)


def test_the_ids_and_languages_are_the_sdk_s(tmp_path):
    from supertonic.config import SUPPORTED_LANGUAGES
    from supertonic.core import UnicodeProcessor

    write_side_files(tmp_path)
    theirs = UnicodeProcessor(tmp_path / "unicode_indexer.json")
    texts = {
        "en": "“It’s [a] test” — e.g., me@home / you ''2'' ,  no … <laugh> `x`",
        "de": "Über Öl und uber",
        "ko": "안녕하세요, 반갑습니다!",
        "ja": "こんにちは、パンです。",
        "ru": "Ёжик и йод (вот)",
        "ar": "مرحبا بالعالم",
        "hi": "नमस्ते दुनिया।",
        "vi": "Tiếng Việt",
        "el": "Καλημέρα;",
        None: "No language",
    }
    for language, text in texts.items():
        assert ids_of(text, language, np.array(theirs.indexer)).tolist() == theirs([text], language or "na")[0].tolist()
    assert sorted(SUPPORTED_LANGUAGES) == list(LANGUAGES)


@pytest.mark.parametrize("options", [{}, {"seed": 7, "steps": 3, "speed": 0.9, "voice": "M2", "language": "de"}])
def test_the_waveform_is_the_sdk_s(tts, sdk, options):
    assert tts.build == "float32"
    assert (
        relative_error(tts.speak(TEXT, **{"language": "en"} | options).samples, sdk_samples(sdk, TEXT, **options))
        < 1e-5
    )


@pytest.mark.parametrize(("backend", "tolerance"), [("xnnpack", 1e-5), ("vulkan", 3e-3)])
def test_a_bundle_gives_the_same_at_its_least_middle_and_greatest_sizes(bundle, makers, backend, tolerance):
    speaker, sdk = hearsee.Speaker(bundle, backend=backend), sdk_for(makers)
    assert speaker.build == "float32"
    for text, frames in (("A.", 4), (TEXT, 90), ("x" * 246, 1000)):
        sdk.model.dp_ort.run = lambda *_, frames=frames: [np.float32([(frames - 0.5) * 3072 / 44100])]
        assert relative_error(own_samples(speaker, text, frames, 8), sdk_samples(sdk, text, speed=1)) < tolerance
    assert len(speaker.speak("A").samples) == 4 * 3072  # it predicts fewer frames than the files take


def test_swapped_masks_are_noticed(tmp_path, bundle, monkeypatch):
    folder = tiny_model("makers", tmp_path / "model")
    graph = onnx.load(path := folder / "onnx/vector_estimator.onnx")
    other = {"text_mask": "latent_mask", "latent_mask": "text_mask"}
    for node in graph.graph.node:
        node.input[:] = [other.get(one, one) for one in node.input]
    onnx.save(graph, path)
    with pytest.raises(hearsee.ModelError, match=r"vector_estimator\.onnx: cannot be run"):
        hearsee.Speaker(folder)
    inputs = model.estimator_inputs(
        np.zeros((1, 144, 9), "f"), np.zeros((1, 256, 20), "f"), np.zeros((1, 50, 256), "f"), 0, 8
    )
    method = hearsee.Program(bundle, backend="vulkan")["vector_estimator"]
    assert method(*inputs)[0].shape == (1, 144, 9)
    inputs[3:5] = inputs[4], inputs[3]
    with pytest.raises(hearsee.InputError):
        method(*inputs)


def test_masks_drop_out_the_halves_share_their_start_and_the_text_s_work_is_done_once(tts):
    with hearsee.Profile() as profile:
        tts.speak(TEXT, steps=4)
    step = [node for one in profile.kernels if one.graph == "vector_estimator" for _, node in one.runs]
    assert {node.inputs[0][1][0] for node in step if node.op == "LayerNormalization"} == {1, 2}
    assert not [node for node in step if any(256 in shape for _, shape in node.inputs) and node.op != "Shape"]
    assert {one.path.stem: calls.count for one, calls in profile.calls.items()}["prepare"] == 1


@pytest.mark.parametrize("fault", ["an unknown operator", "a wrong rewrite"])
def test_the_untouched_graph_runs_in_the_place_of_one_that_cannot_be_trusted(tmp_path, monkeypatch, empty_cache, fault):
    folder = tiny_model("makers", tmp_path / "model")
    if fault == "a wrong rewrite":
        monkeypatch.setattr(
            compiler, "rewritten", lambda outputs, _: {name: one * 1.01 for name, one in outputs.items()}
        )
    else:
        graph = onnx.load(path := folder / "onnx/vector_estimator.onnx")
        next(node for node in graph.graph.node if node.op_type == "Sin").op_type = "Atan"
        onnx.save(graph, path)
    speaker = hearsee.Speaker(folder)
    assert speaker.build == "float32, partly untouched"
    assert relative_error(speaker.speak(TEXT, language="en").samples, sdk_samples(sdk_for(folder), TEXT)) < 1e-5


def test_int8_stays_near_float(makers, tts, monkeypatch, empty_cache):
    monkeypatch.setattr(products, "_LEAST_INT8_WEIGHTS", 1)
    speaker = hearsee.Speaker(makers, precision="int8")
    assert speaker.build == "int8"
    assert 1e-4 < relative_error(speaker.speak(TEXT).samples, tts.speak(TEXT).samples) < 0.05


def test_a_failed_int8_check_keeps_the_float_rewrite_and_warns_at_every_start(makers, tts, monkeypatch, empty_cache):
    monkeypatch.setattr(products, "_LEAST_INT8_WEIGHTS", 1)
    monkeypatch.setattr(compiler, "_INT8_TOLERANCE", 0)
    for _ in range(2):
        with pytest.warns(hearsee.HearseeWarning, match="float32 is used for vector_estimator and vocoder"):
            speaker = hearsee.Speaker(makers, precision="int8")
    assert speaker.build == "float32"
    assert relative_error(speaker.speak(TEXT).samples, tts.speak(TEXT).samples) < 1e-5


def test_a_voice_is_a_name_a_file_or_a_blend(tts, makers, tmp_path):
    def samples(voice):
        return tts.speak("Hello.", voice=voice).samples

    first, second = (json.loads((makers / f"voice_styles/{name}.json").read_text()) for name in ("F1", "M2"))
    mixed = {
        key: {"data": (0.75 * np.array(first[key]["data"]) + 0.25 * np.array(second[key]["data"])).tolist()}
        for key in first
    }
    (own := tmp_path / "my, own+voice.json").write_text(json.dumps(mixed), "utf-8-sig")
    assert len(tts.voices) == 10
    assert np.array_equal(samples(None), samples("f1"))
    assert relative_error(samples("M2"), samples("F1")) > 1e-3
    for voice in ("F1:3, M2:1", {"F1": 0.75, "M2": 0.25}, str(own)):
        assert relative_error(samples(voice), samples(own)) < 1e-5
    for voice in ("F9", "F1:-1,M1", "F1:0", {"F1": float("nan")}, 3):
        with pytest.raises(hearsee.OptionError, match="voice"):
            samples(voice)
    for content, message in (
        ("[", "JSON"),
        ("{}", "needs style_ttl"),
        ('{"style_ttl": {"data": [1]}}', "of shape"),
        (json.dumps({"style_ttl": {"data": [None] * 50 * 256}}), "has a null"),
    ):
        own.write_text(content)
        with pytest.raises(hearsee.ModelError, match=message):
            samples(own)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("vocoder.onnx", None, r"lacks .*vocoder\.onnx"),
        ("vocoder.onnx", b"", "is empty"),
        ("tts.json", b"{}", "ae.sample_rate"),
        ("unicode_indexer.json", b"[1, 2", "not valid JSON"),
        ("unicode_indexer.json", json.dumps([ROWS * 9] * 200).encode(), "cannot be run"),
        ("text_encoder.onnx", "vocoder.onnx", "is not Supertonic's text_encoder"),
    ],
)
def test_a_damaged_model_is_refused_by_cause(tmp_path, name, content, message):
    folder = tiny_model("makers", tmp_path / "model") / "onnx"
    (folder / name).unlink()
    if content is not None:
        (folder / name).write_bytes(content) if isinstance(content, bytes) else shutil.copy(
            folder / content, folder / name
        )
    with pytest.raises(hearsee.ModelError, match=message):
        hearsee.Speaker(folder.parent)


@pytest.mark.parametrize(
    ("kind", "name", "hub_id", "revision"),
    [
        ("makers", "supertonic-3", "Supertone/supertonic-3", "724fb5abbf5502583fb520898d45929e62f02c0b"),
        ("bundle", "supertonic-3-executorch", "software-mansion/supertonic-ExecuTorch", "v0.10.0"),
    ],
)
def test_a_named_model_comes_from_its_revision_and_states_its_licence_once(
    hub, tmp_path, request, kind, name, hub_id, revision
):
    hub.repository, hub.revisions[revision] = (
        hub_id,
        (revision if len(revision) == 40 else "b" * 40, files_in(request.getfixturevalue(kind))),
    )
    command = ["-m", "hearsee", "speak", "Hello.", "-m", name, "--voice", "M5", "-o", tmp_path / "a.wav"]
    assert "OpenRAIL-M" in hub.python(*command).stderr
    hub.requests.clear()
    assert (hub.python(*command).stderr, hub.requests) == ("", [])
    assert "Removed" in hub.python("-m", "hearsee", "models", "remove", name).stdout


def test_a_warm_start_imports_no_graph_builder(tts, makers):
    code = "import hearsee, sys; hearsee.Speaker(sys.argv[1], device='cpu').speak('Hello.'); print(*sys.modules)"
    modules = set(subprocess.run([sys.executable, "-c", code, makers], capture_output=True, text=True).stdout.split())
    assert "hearsee.tts.speaker" in modules
    assert not modules & {"onnx", "av", "huggingface_hub", "hearsee.graphs.tensor", "hearsee.stt.transcriber"}
