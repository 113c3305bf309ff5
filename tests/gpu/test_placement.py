"""How a model moves from build to build and to the CPU, with a family whose faults are scripted."""

import json
import subprocess
import sys
import uuid
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

import pytest

import hearsee
from hearsee.engine import placement
from hearsee.engine.attention_check import attention_fault
from hearsee.engine.options import EngineOptions
from hearsee.engine.placement import Placement
from hearsee.errors import OutOfMemoryError


class Scripted:
    def __init__(self, is_wrong=lambda build: False, fits=lambda build: True):
        self.is_wrong, self.fits, self.name, self.probed = is_wrong, fits, uuid.uuid4().hex, []

    def compile(self, build):
        return Path(f"{self.name} {build!r}")

    def load(self, place):
        if place.device.is_gpu and not self.fits(place.build):
            raise OutOfMemoryError(f"{place.device}: out of memory")
        return place

    def probe(self, model, place):
        self.probed.append(place.build)
        return "it is wrong" if self.is_wrong(place.build) else ""


@pytest.fixture(autouse=True)
def _auto_is_the_gpu(gpu, monkeypatch):
    if not gpu.float16:
        pytest.skip("the adapter has no float16")
    monkeypatch.setattr(placement, "choose", lambda choice: gpu)


def place_of(family, device="auto", precision="auto"):
    return Placement(family, EngineOptions(device, None, precision)).current()[1]


def test_a_build_is_probed_once_for_an_adapter_and_driver(gpu, monkeypatch):
    family = Scripted()
    assert place_of(family) == place_of(family)
    assert len(family.probed) == 1
    monkeypatch.setattr("hearsee.engine.gpu._opened", WeakValueDictionary())
    monkeypatch.setattr(placement, "choose", lambda choice: replace(gpu, driver="newer"))
    place_of(family)
    assert len(family.probed) == 2


def test_fused_attention_is_used_only_where_it_is_right(gpu):
    fault = attention_fault(gpu)
    assert place_of(Scripted()).build.kernels == ("plain attention" if fault else "fused")
    if "Mesa 26" in gpu.driver and gpu.kind == "software":
        assert "% off" in fault


def test_wrong_results_lead_to_plain_kernels_and_then_to_float32(gpu):
    family = Scripted(is_wrong=lambda build: build.half)
    for _ in range(2):
        with pytest.warns(hearsee.HearseeWarning, match="it is wrong; going on there with int8 and float32, plain k"):
            assert place_of(family).device == gpu
    assert [(build.half, build.kernels) for build in family.probed[1:]] == [(h, "plain kernels") for h in (True, False)]


def test_if_nothing_is_right_auto_goes_to_the_cpu_and_a_named_device_fails():
    family = Scripted(is_wrong=lambda build: True)
    with pytest.warns(hearsee.HearseeWarning, match="it is wrong; going on with the CPU"):
        assert place_of(family).device.id == "cpu"
    with pytest.raises(hearsee.DeviceError, match=r"gpu:\d .*: it is wrong"):
        place_of(family, "gpu")


def test_short_memory_leads_to_int8_and_is_not_remembered():
    family = Scripted(fits=lambda build: build.precision == "int8")
    with pytest.warns(hearsee.HearseeWarning, match="out of memory; going on there"):
        assert place_of(family).build.precision == "int8"
    with pytest.raises(hearsee.DeviceError, match="out of memory"):
        place_of(family, "gpu", "float16")
    family.fits = lambda build: True
    assert place_of(family).build.precision == "auto"


def test_two_threads_that_meet_one_failure_move_the_model_once():
    placed = Placement(Scripted(), EngineOptions())
    failed = placed.current()[1]
    with pytest.warns(hearsee.HearseeWarning, match="overflowed"):
        placed.give_up(failed, hearsee.DeviceError("overflowed"))
    placed.give_up(failed, hearsee.DeviceError("overflowed"))
    assert placed.current()[1].build == replace(failed.build, kernels="plain kernels")


def test_a_check_that_crashed_is_not_made_again_but_one_that_was_killed_is(gpu):
    def ending(death):
        script = (
            "import json, os, sys; from hearsee import Device; from hearsee.engine.verdicts import checked\n"
            f"checked(Device(**json.loads(sys.argv[1])), 'crash', lambda: {death}, lambda subject: '')"
        )
        return subprocess.run([sys.executable, "-c", script, json.dumps(vars(gpu))], capture_output=True)

    assert [ending("os._exit(9)").returncode for _ in range(3)] == [9, 9, 9]
    assert ending("os.abort()").returncode not in (0, 1)
    assert b"its driver crashed" in ending("None").stderr
