"""Exports the cases of ExecuTorch's own operator suite, for `compare.py`.

Each test of the suite hands a model and inputs to a runner. This runner lowers them by the suite's own flow and keeps
the file with PyTorch's result.
"""

import argparse
import importlib
import inspect
import itertools
import logging
import pkgutil
import warnings
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from unittest import SkipTest

import numpy as np
import torch
from cases import Call, Case
from executorch.backends.test.harness.stages import StageType
from executorch.backends.test.suite import operators
from executorch.backends.test.suite.flow import all_flows
from executorch.backends.vulkan.patterns.pattern_registry import fusable_patterns
from lowering import arrays, work_in_parallel

FLOWS = ["portable", "xnnpack", "vulkan"]
QUANTISED_FLOWS = [
    "xnnpack_dynamic_int8_per_channel",
    "xnnpack_static_int8_per_channel",
    "xnnpack_static_int8_per_tensor",
    "vulkan_static_int8_per_channel",
]
# The suite itself allows 0.1 plus 4%. One step of an int8 output is 0.4 to 0.8% of its largest value. For tanh GELU,
# the exporter of 1.5.1 writes XNNPACK's exact one, which is 1.4e-4 off on the real runtime too.
TOLERANCES = {torch.float16: 4e-3, torch.bfloat16: 2e-2, "quantised": 2e-2, "other": 2e-4}


class Runner:
    def __init__(self, flow, stem):
        self._flow, self._stem, self._serial = flow, stem, itertools.count()

    def lower_and_run_model(self, model, inputs, generate_random_test_inputs=True, dynamic_shapes=None):
        path = self._stem.with_name(f"{self._stem.name}-{next(self._serial)}.pte")
        try:
            content, outputs = self._export(model, inputs, dynamic_shapes)
        except Exception as error:
            path.with_suffix(".unexported").write_text(repr(error))
            return
        kind = "quantised" if self._flow.quantize else getattr(inputs[0], "dtype", None)
        tolerance = TOLERANCES.get(kind, TOLERANCES["other"])
        if self._flow.quantize:  # an average of levels often lies exactly between two, so one step is no fault
            tolerance = min(max(tolerance, *(1.01 * step_of(one) for one in outputs)), 0.1)
        Case([Call("forward", arrays(inputs), outputs)], tolerance).save(path)
        path.write_bytes(content)

    def _export(self, model, inputs, dynamic_shapes):
        flow = self._flow
        tester = flow.tester_factory(model, copies(inputs))
        if flow.quantize:
            tester.quantize(flow.quantize_stage_factory())
        tester.export(tester._get_default_stage(StageType.EXPORT, dynamic_shapes=dynamic_shapes))
        exported, given = tester.get_artifact(), copies(inputs)
        outputs = exported.module()(*given)
        content = tester.to_edge_transform_and_lower().to_executorch().get_artifact()
        # A file returns the inputs that it changed in place, before its other outputs.
        signature = content.exported_program().graph_signature
        changed = [given[signature.user_inputs.index(name)] for name in signature.user_inputs_to_mutate.values()]
        return content.buffer, arrays([changed, outputs])


def step_of(output):
    """The smallest gap between its values, as a share of the largest."""
    values = np.unique(output[np.isfinite(output)]).astype(float)
    return np.diff(values).min() / np.abs(values).max() if len(values) > 1 else 0


def copies(inputs):
    return torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, tuple(inputs))


def tests():
    """The name, function and parameters of each test."""
    for module in pkgutil.iter_modules(operators.__path__):
        members = vars(importlib.import_module(f"{operators.__name__}.{module.name}"))
        for name, test in members.items():
            if name.startswith("test_") and inspect.isfunction(test):
                grids = {mark.args[0]: mark.args[1] for mark in getattr(test, "pytestmark", []) if mark.args}
                for values in itertools.product(*grids.values()):
                    label = "_".join([name.removeprefix("test_"), *(str(one).removeprefix("torch.") for one in values)])
                    yield label, test, dict(zip(grids, values, strict=True))


def export(job):
    flow, stem, test, parameters = job
    torch.manual_seed(zlib.crc32(stem.name.encode()))
    with suppress(SkipTest):
        test(Runner(flow, stem), **parameters)
    stem.with_name(f"{stem.name}.done").touch()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--quantised", action="store_true", help="take the int8 flows in place of the float ones")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth test")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for pattern in fusable_patterns.values():  # the Vulkan exporter would trace them anew for each case, for seconds
        pattern.get_graphs_fn = pattern.get_graphs_fn and cache(pattern.get_graphs_fn)
    flows, listed, jobs = all_flows(), list(tests()), []
    for offset, name in enumerate(QUANTISED_FLOWS if arguments.quantised else FLOWS):
        (folder := arguments.folder / name).mkdir(parents=True, exist_ok=True)
        for label, test, parameters in listed[offset % arguments.every :: arguments.every]:
            if not (folder / f"{label}.done").exists():
                jobs.append((flows[name], folder / label, test, parameters))
    work_in_parallel(export, jobs)


if __name__ == "__main__":
    main()
