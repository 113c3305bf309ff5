"""These tests run on the best adapter there is. CI has lavapipe, and sets HEARSEE_REQUIRE_GPU so that none can skip."""

import os
import warnings

import pytest

import hearsee
from hearsee.engine.devices import choose


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("HEARSEE_REQUIRE_GPU"):
        report.outcome, report.longrepr = "failed", f"a GPU test was skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def gpu():
    try:
        return choose("gpu")
    except hearsee.DeviceError as error:
        pytest.skip(str(error))


@pytest.fixture(autouse=True)
def _no_unexpected_warnings():
    """A build that fails its check would otherwise give way to another, and the test would pass."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", hearsee.HearseeWarning)
        warnings.filterwarnings("ignore", ".* is a software adapter")
        yield
