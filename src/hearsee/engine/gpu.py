"""The one GPU that this process uses: opening it, taking turns on it, and noticing that it has failed.

The WebGPU plug-in keeps a single device for the whole process, so this state is the module's. It frees weights and
scratch space only when that device closes, which it does with the last session on it.
"""

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from weakref import WeakValueDictionary

import numpy as np

from hearsee.engine.cache import compiled
from hearsee.engine.devices import Device
from hearsee.engine.runtime import ort, session_options
from hearsee.errors import DeviceError, HearseeError, OutOfMemoryError, cause

BUFFER_BYTES = 128 << 20  # every WebGPU device can bind this much at once, and many no more

_PROVIDER = "WebGpuExecutionProvider"
_SETTINGS = {
    "powerPreference": "high-performance",  # the order in which `devices.py` numbers adapters
    "validationMode": "wgpuOnly",  # commands on a buffer that could not be allocated must not reach the driver
    "preferredLayout": "NCHW",  # or the runtime rewrites the graph, moving transposes through it
    "enableInt64": "1",  # or index arithmetic would go back to the CPU
    "enableMatmulFp32Accumulation": "1",
}
_HARMLESS = re.compile(rb"Warning: max\w+ artificially reduced .*\n")  # Dawn prints it past every logger
_PLACE_IN_SOURCE = re.compile(r".*(Status Message: |was false\. )")
_WARNING = 2

_turn = RLock()
_faults: list[str] = []  # logged by the plug-in, which then carries on with buffers full of zeros
_opened: "WeakValueDictionary[Device, ort.InferenceSession]" = WeakValueDictionary()  # one at most


def open_gpu(device: Device) -> ort.InferenceSession:
    """A tiny session, which keeps the GPU open for as long as it is held."""
    with using(device):
        if session := _opened.get(device):
            return session
        for other in list(_opened):
            raise DeviceError(f"{device}: {other} is in use, and a process can use only one GPU at a time")
        _opened[device] = session = _open(device)
        return session


def gpu_options(
    device: Device, capture: bool = False, log: Path | None = None, on_cpu: Sequence[str] | None = None
) -> ort.SessionOptions:
    """With `on_cpu`, those nodes stay on the CPU, and so does arithmetic in int64, of which GPUs keep only 32 bits."""
    options = session_options(1, log)
    settings = {"adapterIndex": device.id.removeprefix("gpu:"), "enableGraphCapture": str(int(capture)), **_SETTINGS}
    if on_cpu is not None:
        settings |= {"enableInt64": "0", "forceCpuNodeNames": "\n".join(on_cpu)}
    options.add_provider_for_devices(_providers()[:1], settings)
    return options


@contextmanager
def using(device: Device) -> Iterator[None]:
    """Have the GPU to oneself. Whatever goes wrong on it meanwhile is a `DeviceError`."""
    with _turn:
        try:
            yield
        except HearseeError:
            raise
        except Exception as error:  # the runtime's exceptions share no base class
            raise _failure(device, str(error)) from error
        if _faults:
            raise _failure(device, "")


def responds(device: Device) -> bool:
    """Whether a GPU can be opened and computes. One that was lost stays so until all that is on it has been dropped."""
    x = np.random.default_rng().random(1, np.float32) + 1
    try:
        with using(device):
            return bool(open_gpu(device).run(None, {"x": x})[0] == -x)
    except DeviceError:
        return False


def _failure(device: Device, message: str) -> DeviceError:
    message = "\n".join([*_faults, message])
    _faults.clear()
    if re.search(r"out.?of.?(device.|host.)?memory|bad_alloc|max buffer size", message, re.IGNORECASE):
        return OutOfMemoryError(f"{device}: out of memory")
    if re.search(r"device.(is |was )?(lost|removed|hung)|Failed to download", message, re.IGNORECASE):
        return DeviceError(f"{device}: the connection to it was lost")
    if "Dawn enumerated" in message or "Failed to get a WebGPU" in message:
        return DeviceError(f"{device}: its driver is not accepted by WebGPU; install a newer one")
    return DeviceError(f"{device}: {_PLACE_IN_SOURCE.sub('', cause(Exception(message)))}")


def _providers() -> list[ort.OrtEpDevice]:
    return [one for one in ort.get_ep_devices() if one.ep_name == _PROVIDER]


def _open(device: Device) -> ort.InferenceSession:
    import onnxruntime_ep_webgpu

    graph = compiled("", [], [Path(__file__)], {}, _build_negation) / "negation.onnx"
    # The first switch lets the plug-in start where the system shows it no GPU, as in a container.
    switches = {"ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1"}
    if device.kind in ("discrete", "integrated"):  # if its driver is refused, an emulator must not take its number
        switches["VK_LOADER_DRIVERS_DISABLE"] = "*lvp*,*swiftshader*"
    ort.set_default_logger_callback(_log, _WARNING)
    with _environment(switches), _without_harmless_output():
        if not _providers():
            ort.register_execution_provider_library("webgpu", onnxruntime_ep_webgpu.get_library_path())
        return ort.InferenceSession(graph, gpu_options(device), enable_fallback=False)


def _log(_severity: int, _category: str, _logger: str, _place: str, message: str) -> None:
    if message.startswith("WebGPU device"):
        _faults.append(message)
    elif "ALLOW_SOFTWARE_ADAPTER" not in message:
        print(f"onnxruntime: {message}", file=sys.stderr)


def _build_negation(folder: Path) -> None:
    from hearsee.engine.graph import Graph

    graph = Graph(folder / "negation.weights")
    graph.save(folder / "negation.onnx", {"y": graph.op("Neg", graph.input("x", np.float32, [1]))})


@contextmanager
def _environment(defaults: Mapping[str, str]) -> Iterator[None]:
    added = {name: value for name, value in defaults.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


@contextmanager
def _without_harmless_output() -> Iterator[None]:
    """Hold back what anything writes to standard error, and pass on the rest of it afterwards."""
    if sys.stderr is None:
        yield
        return
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(2), "wb") as original:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original.fileno(), 2)
            held.seek(0)
            original.write(_HARMLESS.sub(b"", held.read()))
