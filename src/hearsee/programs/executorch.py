"""Runs methods on ExecuTorch's own runtime, which is an extra."""

from collections.abc import Callable, Sequence
from functools import cached_property
from threading import Event, Lock
from typing import Any

import numpy as np

from hearsee.engine.cores import usable_threads
from hearsee.engine.devices import CPU
from hearsee.errors import InputError, ModelError, cause, extra
from hearsee.media.arrays import Array
from hearsee.programs.arguments import Sizes
from hearsee.programs.options import ProgramOptions
from hearsee.programs.runners import Runner
from hearsee.programs.source import Source
from hearsee.pte.contents import XNNPACK
from hearsee.pte.file import dtype_named

_pool_in_use = Event()


class ExecutorchEngine:
    def __init__(self, source: Source, options: ProgramOptions, notify: Callable[[str], None]) -> None:
        try:
            from executorch.extension.pybindings import portable_lib
        except ImportError as error:
            advice = f"it needs {extra('executorch')}"
            raise ModelError(f"the executorch engine cannot be imported ({cause(error)}); {advice}") from error
        import executorch.kernels.quantized  # noqa: F401  (importing it registers those kernels)

        self.source, self._library, self.lock = source, portable_lib, Lock()
        # The runtime has one pool for the whole process, which must not be replaced while a model uses it.
        if (
            portable_lib._threadpool_get_thread_count() != (threads := usable_threads(options.threads))
            and not _pool_in_use.is_set()
        ):
            portable_lib._unsafe_reset_threadpool(threads)

    def runner(self, method: str) -> Runner:
        with self.source.opened() as file:
            if others := sorted({one.id for one in file.plans[method].delegates} - {XNNPACK}):
                raise ModelError(f"{file.path}: ExecuTorch's Python runtime lacks {', '.join(others)}")
        return ExecutorchRunner(self, method)

    def reset(self) -> None:
        with self.lock:
            self.__dict__.pop("module", None)

    @cached_property
    def module(self) -> Any:
        self.source.check_unchanged()
        data = [one for one in self.source.data_paths if one.stem == self.source.path.stem] or self.source.data_paths
        if data[1:]:
            raise ModelError(f"{self.source.path}: ExecuTorch's Python runtime takes only one .ptd file")
        _pool_in_use.set()
        try:
            return self._library._load_for_executorch(*map(str, [self.source.path, *data]))
        except RuntimeError as error:
            raise ModelError(f"{self.source.path}: ExecuTorch cannot load it: {cause(error)}") from error


class ExecutorchRunner:
    device = CPU

    def __init__(self, engine: ExecutorchEngine, method: str) -> None:
        self._engine, self._method, self.signature = engine, method, engine.source.declared(method)
        with engine.source.opened() as file:
            plan = file.plans[method]
            self._orders = [
                list(one.dim_order) if (one := plan.values[place].val).kind == "Tensor" else [] for place in plan.inputs
            ]

    def run(self, arguments: Sequence[Any], sizes: Sizes) -> list[Any]:
        import torch

        def given(value: Array, order: list[int]) -> Any:
            """In the order of axes that the file expects in memory."""
            raw = torch.from_numpy(value.transpose(order).copy().reshape(-1).view(np.uint8))
            laid_out = raw.view(getattr(torch, value.dtype.name)).reshape([value.shape[axis] for axis in order])
            return laid_out.permute(np.argsort(order).tolist())

        def returned(value: Any) -> Array:
            raw: Array = value.contiguous().reshape(-1).view(torch.uint8).numpy()
            return raw.view(dtype_named(str(value.dtype).removeprefix("torch."))).reshape(value.shape)

        inputs = [
            given(one, order) if isinstance(one, np.ndarray) else one
            for one, order in zip(arguments, self._orders, strict=True)
        ]
        with self._engine.lock:
            try:
                results = self._engine.module.run_method(self._method, inputs)
            except RuntimeError as error:
                raise InputError(f"ExecuTorch failed: {cause(error)}") from error
        return [returned(one) if isinstance(one, torch.Tensor) else one for one in results]
