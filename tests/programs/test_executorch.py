"""Beside ExecuTorch's own runtime, where that is installed."""

from importlib.util import find_spec

import pytest
from bundles import SHARED, exported, inputs_of
from cases import Case, error

import hearsee
from hearsee.programs.arguments import made_up, sizes_at

needs_runtime = pytest.mark.skipif(not find_spec("executorch"), reason="needs the executorch extra")
NAMES = [
    "image_xnnpack",
    "image_xnnpack_fp16",
    "channels_last_xnnpack",
    "text_xnnpack",
    "cache_xnnpack",
    "external/dense",
]


@needs_runtime
@pytest.mark.parametrize("name", NAMES)
def test_the_real_runtime_runs_behind_the_same_interface(name):
    case = Case.load(exported(name))
    assert case.error_of(hearsee.Program(exported(name), engine="executorch")) <= case.tolerance


@needs_runtime
def test_it_keeps_state_until_it_is_reset_and_checks_its_inputs():
    case, program = Case.load(exported("counter")), hearsee.Program(exported("counter"), engine="executorch")
    assert (case.error_of(program), case.error_of(program) > 0.01) == (0, True)
    program.reset()
    assert case.error_of(program) == 0
    with pytest.raises(hearsee.InputError, match="input 0, axis 1 must be 2, not 1"):
        program["forward"](inputs_of("counter")[0][:, :1])


@needs_runtime
def test_it_refuses_vulkan_by_name():
    with pytest.raises(hearsee.ModelError, match="runtime lacks VulkanBackend"):
        hearsee.Program(exported("image_vulkan"), engine="executorch")["forward"]


@needs_runtime
@pytest.mark.parametrize("path", sorted((SHARED / "data/pte").rglob("*.pte")), ids=lambda one: one.stem)
def test_both_engines_agree_on_files_that_others_exported(path):
    ours, theirs = (hearsee.Program(path, engine=one) for one in ("hearsee", "executorch"))
    for name in ours.computing():
        inputs = made_up(ours[name].signature, sizes_at(ours[name].signature, 0.5))
        assert max(map(error, ours[name](*inputs), theirs[name](*inputs))) < 1e-2 * (path.stem == "quantized") + 1e-6


@pytest.mark.skipif(bool(find_spec("executorch")), reason="the extra is installed")
def test_without_the_extra_the_error_says_how_to_get_it():
    with pytest.raises(hearsee.ModelError, match=r"executorch extra: pip install .executorch"):
        hearsee.Program(exported("counter"), engine="executorch")
