import pytest
from bundles import NEWEST, WITH_RESULTS, exported, image_bundle, inputs_of, name_of, write_bundle
from cases import Case

import hearsee
from hearsee.models.bundle import open_variants
from hearsee.models.options import VariantOptions
from hearsee.programs.checks import Checker
from hearsee.programs.options import CheckOptions


@pytest.mark.parametrize("path", [one for one in WITH_RESULTS if NEWEST in one.parents], ids=name_of)
def test_a_file_gives_what_pytorch_did(path, gpu):
    case, program = Case.load(path), hearsee.Program(path, device="gpu")
    assert case.error_of(program) <= case.tolerance
    assert program[case.calls[0].method].device == gpu


def test_the_layers_really_run_on_the_gpu(gpu):
    method = hearsee.Program(exported("image_xnnpack"), device="gpu")["forward"]
    with hearsee.Profile() as profile:
        method(*inputs_of("image_xnnpack"))
    assert {one.device for one in profile.kernels if one.op == "Conv"} == {gpu.id}


def test_check_compares_the_gpu_with_the_cpu(tmp_path):
    bundles = open_variants(write_bundle(tmp_path, image_bundle()), VariantOptions())
    found = Checker(CheckOptions(device="gpu")).findings(bundles)
    assert [one.verdict for one in found if one.check == "GPU as CPU"] == ["ok"] * 3


def test_a_call_whose_tensors_outgrow_the_gpu_s_buffers_is_refused_or_goes_to_the_cpu(gpu, monkeypatch, empty_cache):
    for module in ("engine.gpu", "graphs.gpu_limits"):
        monkeypatch.setattr(f"hearsee.{module}.BUFFER_BYTES", 4000)  # between the attention of 13 and of 24 positions
    monkeypatch.setattr(
        "hearsee.engine.placement.choose", lambda choice: hearsee.devices()[-1] if choice == "cpu" else gpu
    )
    named = hearsee.Program(exported("text_xnnpack"), device="gpu")["forward"]
    named(*inputs_of("text_xnnpack"))
    with pytest.raises(hearsee.DeviceError, match="at these sizes, forward has a tensor of"):
        named(*inputs_of("text_xnnpack", 2))
    with pytest.warns(hearsee.HearseeWarning, match="using the CPU"):
        assert Case.load(exported("text_xnnpack")).error_of(hearsee.Program(exported("text_xnnpack"))) < 1e-5
