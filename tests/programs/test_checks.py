import numpy as np
import pytest
from bundles import IMAGE_METHODS, exported, image_bundle, inputs_of, manifest, tensor, write_bundle

from hearsee.models.bundle import open_variants
from hearsee.models.options import VariantOptions
from hearsee.programs.checks import Checker
from hearsee.programs.options import CheckOptions
from hearsee.programs.variants import differences
from hearsee.pte.file import PteFile


def findings(model, inputs=None, **options):
    return list(Checker(CheckOptions(**options), inputs).findings(open_variants(model, VariantOptions())))


def failures(model, inputs=None, **options):
    return [f"{one.check}: {one.reason}" for one in findings(model, inputs, **options) if one.verdict == "failed"]


def test_a_sound_bundle_passes_and_its_variants_are_compared(tmp_path):
    found = findings(write_bundle(tmp_path, image_bundle()))
    assert {one.verdict for one in found} == {"ok", "skipped"}
    compared = [one.subject for one in found if one.check == "as xnnpack fp32"]
    assert compared == ["vulkan fp16: forward", "xnnpack int8: forward"]


def test_a_variant_with_other_weights_fails(tmp_path):
    content = bytearray(exported("image_vulkan_fp16").read_bytes())
    content[-1500:] = bytes(1500)
    found = failures(write_bundle(tmp_path, image_bundle() | {"vulkan/tiny_fp16.pte": content}))
    assert found[0].startswith("as xnnpack fp32: output0 has a relative error of")


def with_outputs(*outputs):
    return {"methods": {"forward": IMAGE_METHODS["forward"] | {"outputs": list(outputs)}}}


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        ({"file": "gone.pte"}, "names xnnpack/gone.pte, which does not exist"),
        ({"file": "../vulkan/tiny_fp16.pte"}, "uses VulkanBackend, but the manifest says xnnpack"),
        ({"size_bytes": 5}, "but the manifest says 5"),
        ({"methods": IMAGE_METHODS | {"decode": {}}}, "has no method decode"),
        ({"methods": {}}, "has the method forward, which the manifest leaves out"),
        ({"methods": [1]}, "are not an object"),
        (with_outputs(tensor(1, 5)), "it has 2 outputs, but the manifest lists 1"),
        (with_outputs(tensor(1, 8, 8, 6), tensor(1, 5)), "output 0 is float32 [1, 8, 6, 8], but the manifest says"),
        (with_outputs(tensor(1, 8, 6, 8), tensor(1, -1)), "output 1 is float32 [1, 5]"),
        (with_outputs(tensor(1, 8, 6, 8), tensor(1, 5, dtype="int64")), "the manifest says int64"),
    ],
)
def test_a_manifest_that_disagrees_with_its_file_is_reported(tmp_path, claims, reason):
    variant = {"file": "tiny_fp32.pte", "precision": "fp32", "methods": IMAGE_METHODS} | claims
    root = write_bundle(tmp_path, image_bundle() | {"xnnpack/config.json": manifest("xnnpack", variant)})
    [found] = failures(root / "xnnpack")
    assert reason in found


@pytest.mark.parametrize("length", [-1, None, 23])
def test_a_dynamic_axis_may_be_written_in_three_ways(tmp_path, length):
    sides = {"inputs": [tensor(1, length, dtype="int64"), tensor(1, length)], "outputs": [tensor(1, 16, length)]}
    files = {"config.json": manifest("vulkan", {"file": "a.pte", "precision": "fp16", "methods": {"forward": sides}})}
    assert not failures(write_bundle(tmp_path, files | {"a.pte": exported("text_schema_vulkan_fp16").read_bytes()}))


def test_values_that_would_overflow_float16_are_found():
    first, second = failures(exported("overflowing_vulkan_fp16"))
    assert "native_layer_norm.default) squares values up to" in first
    assert "gelu.default) cubes values up to" in second


def test_the_user_s_own_inputs_can_show_an_overflow_or_a_nan():
    [image] = inputs_of("image_vulkan_fp16")
    assert not failures(exported("image_vulkan_fp16"), [image])
    assert "gives values up to" in failures(exported("image_vulkan_fp16"), [image * 6e4])[0]
    assert failures(exported("image_xnnpack"), [image * float("nan")])[0].startswith("finite: output0 has 384 of 384")


def test_a_backend_that_cannot_run_is_skipped_only_beside_one_that_can(tmp_path):
    files = {
        "coreml/config.json": manifest("coreml", {"file": "a.pte"}),
        "coreml/a.pte": exported("unrunnable/branch").read_bytes(),
    }
    root = write_bundle(tmp_path, image_bundle() | files)
    assert not failures(root)
    assert "hearsee lacks control flow" in failures(root / "coreml")[0]


def test_a_top_k_does_not_excuse_the_outputs_beside_it_or_another_ranking(tmp_path):
    content, weight = exported("scores").read_bytes(), PteFile(exported("scores")).named.values()
    rolled = content
    for stored in map(bytes, weight):  # the weights and biases, by one class
        rolled = rolled.replace(stored, stored[len(stored) // 12 :] + stored[: len(stored) // 12])
    variants = [{"file": f"m_{name}.pte", "precision": name[:4]} for name in ("fp32", "fp16_same", "fp16_rolled")]
    files = {"config.json": manifest("xnnpack", *variants), "m_fp32.pte": content}
    found = findings(write_bundle(tmp_path, files | {"m_fp16_same.pte": content, "m_fp16_rolled.pte": rolled}))
    failed = [one for one in found if one.verdict == "failed"]
    assert {one.subject for one in failed} == {"xnnpack fp16 (m_fp16_rolled.pte): forward"}
    assert {"output0", "output2"} <= {one.reason.split()[0] for one in failed}


def test_rows_of_a_top_k_may_swap_places():
    scores, boxes = np.array([0.9, 0.8999, 0.5]), np.arange(12.0).reshape(3, 4)
    swapped, ranked = [scores, boxes[[1, 0, 2]]], {"output0": 3, "output1": 3}
    assert not list(differences([scores, boxes], swapped, ranked, 1e-3))
    assert list(differences([scores, boxes], swapped, {}, 1e-3))


@pytest.mark.parametrize("backend", ["portable", "xnnpack", "vulkan"])
def test_a_file_with_a_dynamic_batch_and_no_schema_passes(backend):
    assert not failures(exported(f"batches_{backend}"))
