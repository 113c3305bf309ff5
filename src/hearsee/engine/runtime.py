"""ONNX Runtime, with its telemetry off. This is the only module that imports it."""

import os
from pathlib import Path
from typing import Any

import numpy as np

# The wheels of the runtime and of its WebGPU plug-in report usage unless this is set before they load.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as ort

__all__ = ["RUNTIME_VERSION", "cpu_features", "numpy_dtype", "ort", "session_options"]

ort.disable_telemetry_events()  # covers a program that imported ONNX Runtime before hearsee

RUNTIME_VERSION: str = ort.__version__
_FATAL_ONLY = 4  # failures arrive as exceptions; the log would print them a second time


def cpu_features() -> list[str]:
    """They decide which kernels and layouts the runtime picks. Virtual machines give unlike CPUs one name."""
    from numpy._core._multiarray_umath import __cpu_features__  # type: ignore[import-not-found]

    return sorted(name for name, is_present in __cpu_features__.items() if is_present)


def numpy_dtype(name: str) -> np.dtype[Any]:
    """Of the runtime's `float` or `tensor(int64)`."""
    name = name.removeprefix("tensor(").removesuffix(")")
    return np.dtype({"float": "float32", "double": "float64"}.get(name, name))


def session_options(threads: int, log: Path | None = None) -> ort.SessionOptions:
    """A graph runs as written: the builders emit fused operators themselves, and optimising would only take time."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = _FATAL_ONLY
    options.enable_mem_pattern = False  # it would keep a plan for each input length, without bound
    options.add_session_config_entry("session.force_spinning_stop", "1")  # idle pools must not take a core
    if log:
        options.enable_profiling, options.profile_file_prefix = True, str(log / "nodes")
    return options
