"""Which devices this computer has, and which one a `device` option means."""

import ctypes
import json
import platform
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from threading import Lock, Thread
from typing import Any

from hearsee.errors import DeviceError, cause

# The plug-in numbers adapters in this order of kinds, and within a kind as the system lists them.
_KINDS = {"DiscreteGPU": "discrete", "IntegratedGPU": "integrated", "CPU": "software", "Unknown": "other"}
_LINUX_NODES = ("dri/renderD*", "nvidia[0-9]*", "dxg", "mali*", "kgsl*")  # under /dev; every GPU driver makes one
_PATIENCE = 20  # seconds for the drivers to answer

_asking = Lock()


@dataclass(frozen=True)
class Device:
    id: str  # what the `device` option takes: cpu, gpu:0, gpu:1
    name: str
    kind: str  # cpu, discrete, integrated, software (a GPU emulated on the CPU) or other
    backend: str  # CPU, Vulkan, D3D12 or Metal
    float16: bool
    driver: str

    @property
    def is_gpu(self) -> bool:
        return self.kind != "cpu"

    def __str__(self) -> str:
        return f"{self.id} ({self.name})" if self.is_gpu else self.id


def _cpu_name() -> str:
    with suppress(OSError, StopIteration), Path("/proc/cpuinfo").open(errors="replace") as lines:
        return next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return platform.machine()


CPU = Device("cpu", _cpu_name(), "cpu", "CPU", False, "")


def devices() -> list[Device]:
    """The GPUs, best first, and then the CPU."""
    return [*gpus(), CPU]


def gpus() -> tuple[Device, ...]:
    if not _has_plugin() or not _has_loader():
        return ()
    kinds, system = list(_KINDS.values()), platform.release()  # on a Mac, the driver is part of the system
    with _asking:
        adapters = [(_KINDS.get(adapter["adapter_type"], "other"), adapter) for adapter in _listing()[0]]
    adapters.sort(key=lambda pair: kinds.index(pair[0]))
    return tuple(
        Device(f"gpu:{index}", one["device"], kind, one["backend_type"], one["float16"], one["description"] or system)
        for index, (kind, one) in enumerate(adapters)
    )


def choose(choice: str) -> Device:
    """The device that `auto`, `cpu`, `gpu` or `gpu:N` means."""
    if not _needs_listing(choice):
        return CPU
    hardware = [one for one in gpus() if one.kind != "software"]
    if choice == "auto":
        return (*hardware, CPU)[0]
    if not gpus():
        raise DeviceError(f"no GPU was found: {why_no_gpu()}")
    if choice == "gpu":
        return (*hardware, *gpus())[0]
    for gpu in gpus():
        if gpu.id == choice:
            return gpu
    raise DeviceError(f"there is no {choice}; this computer has {', '.join(map(str, gpus()))}")


def start_listing(choice: str) -> None:
    """Ask the drivers in the background, if `choose` will have to. That takes as long as importing the runtime."""
    if _needs_listing(choice):
        Thread(target=gpus, daemon=True).start()


def why_no_gpu() -> str:
    """What to install."""
    if not _has_plugin():
        return "install onnxruntime-ep-webgpu, which exists for Windows, Linux and Macs with Apple silicon"
    if not _has_loader():
        return "install the Vulkan loader (libvulkan1 or vulkan-loader) and the Vulkan driver of your GPU"
    if problem := _listing()[1]:
        return f"install the current driver of your GPU; listing the adapters failed ({problem})"
    if sys.platform == "linux":
        return "install the Vulkan driver of your GPU (mesa-vulkan-drivers for AMD and Intel, or NVIDIA's own)"
    return "install the current driver of your GPU"


@cache
def _listing() -> tuple[list[dict[str, Any]], str]:
    """The adapters, and why there are none if asking for them went wrong."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("adapters.py"))]
    windowless = getattr(subprocess, "CREATE_NO_WINDOW", 0)
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE, creationflags=windowless
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return [], cause(error)
    try:
        return json.loads(done.stdout.splitlines()[-1]), ""
    except (ValueError, IndexError):
        return [], ["a driver crashed", *done.stderr.decode(errors="replace").splitlines()][-1]


def _needs_listing(choice: str) -> bool:
    return choice != "cpu" and (choice != "auto" or _may_have_hardware())


def _has_plugin() -> bool:
    return find_spec("onnxruntime_ep_webgpu") is not None


def _has_loader() -> bool:
    try:
        return sys.platform != "linux" or bool(ctypes.CDLL("libvulkan.so.1"))
    except OSError:
        return False


def _may_have_hardware() -> bool:
    """Asking the drivers takes as long as a short job, so a server without a GPU is spared it."""
    return sys.platform != "linux" or any(any(Path("/dev").glob(pattern)) for pattern in _LINUX_NODES)
