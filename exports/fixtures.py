"""Exports the tiny files of `tests/data/pte`, with PyTorch's results, into a folder named for ExecuTorch's version.

Every version writes the common ones, as far as it can, and some write more.
"""

import argparse
import copy
import json
import logging
import warnings
from importlib.metadata import version
from pathlib import Path

import tiny_models as tiny
import tiny_operators
import torch
from lowering import eager_case, lower, quantised, runtime_case, work_in_parallel
from torch.export import export

FOLDER = Path(__file__).parents[1] / "tests/data/pte" / version("executorch").partition("+")[0]
BACKENDS = ("portable", "xnnpack", "vulkan")
ROUNDED = 2e-2  # two steps of an int8 output
COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
FOUR_BITS = {"weight_qmin": -8, "weight_qmax": 7}


def write(name, module, backend, tolerance=1e-4, *, change=None, on_runtime=False, constants=None, **config):
    """`change` turns the module into the one to export, given the calls and the dynamic shapes."""
    batches, shapes = module.eval().requires_grad_(False).calls(), getattr(module, "shapes", None)
    module = change(module, batches, shapes) if change else module
    path, calls = FOLDER / f"{name}.pte", [("forward", batch) for batch in batches]
    lower(
        path,
        {"forward": export(copy.deepcopy(module), batches[0], dynamic_shapes=shapes)},
        backend,
        constants,
        **config,
    )
    case = runtime_case(path, calls, tolerance) if on_runtime else eager_case({"forward": module}, calls, tolerance)
    case.save(path)


def int8(**settings):
    return lambda module, batches, shapes: quantised(module, batches, shapes, **settings)


def vulkan_quantised(**settings):
    def change(module, batches, shapes):
        from executorch.backends.vulkan.quantizer import vulkan_quantizer as vulkan

        quantizer = vulkan.VulkanQuantizer().set_global(vulkan.get_symmetric_quantization_config(**settings))
        return quantised(module, batches, shapes, quantizer)

    return change


def in_groups(*, dynamic):
    """4-bit weights with a scale for every 32."""

    def change(module, batches, shapes):
        from torchao import quantization as ao

        if dynamic:
            ao.quantize_(module, ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerGroup(32)))
        else:
            ao.quantize_(module, ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32)))
        return module

    return change


def halved(module, batches, shapes):
    batches[:] = [tuple(one.half() for one in batch) for batch in batches]
    return module.half()


def channels_last(module, batches, shapes):
    batches[:] = [tuple(one.to(memory_format=torch.channels_last) for one in batch) for batch in batches]
    return module


def counter(name, backend, **config):
    from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass

    write(name, tiny.Counter(), backend, passes=[InitializedMutableBufferPass(["total"])], **config)


def shared_buffer():
    from executorch.exir.passes import MemoryPlanningPass

    cache, path = tiny.Cache().requires_grad_(False), FOLDER / "shared_buffer.pte"
    reader = copy.copy(cache)
    reader.forward = lambda x: reader.keys.sum(1) + x
    methods, steps, zero = {"forward": cache, "read": reader}, cache.calls(), (torch.zeros(1, 4),)
    programs = {"forward": export(cache, steps[0]), "read": export(reader, zero)}
    planning = MemoryPlanningPass(share_mutable_buffers=True)
    lower(path, programs, "portable", memory_planning_pass=planning, emit_mutable_buffer_names=True)
    cache.keys.zero_()
    eager_case(methods, [("read", zero), ("forward", steps[0]), ("forward", steps[1]), ("read", zero)]).save(path)


def undecomposed(name):
    module = tiny_operators.undecomposed()
    nodes = export(module, module.calls()[0]).graph.nodes
    kept = {one.target for one in nodes if isinstance(one.target, torch._ops.OpOverload)}
    plain = [
        one
        for one in kept
        if "out" in "".join(one.overloadpacket.overloads()) and not any(a.alias_info for a in one._schema.arguments)
    ]
    write(name, module, "portable", preserved=[one for one in plain if not one.has_kernel_for_dispatch_key(COMPOSITE)])


def retired_nodes(name):
    from executorch.backends.xnnpack.partition.config import generic_node_configs, node_configs
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

    class Argmax(node_configs.MaxDimConfig):
        def check_constraints(self, node, program):
            return True

    write(name, tiny_operators.retired_nodes(), [XnnpackPartitioner([generic_node_configs.SDPAConfig, Argmax])])


def language_cache(name, backend):
    import executorch.extension.llm.custom_ops.custom_ops  # noqa: F401  (importing it defines the operators)

    write(name, tiny.LanguageCache(), backend)


def portable_int8(name):
    import executorch.kernels.quantized  # noqa: F401  (importing it defines the operators)

    write(name, tiny.Image(), "portable", ROUNDED, change=int8(is_per_channel=True))


def detector():
    """Its two methods have different weights, which shows which one ran."""
    models = {f"forward_{size}": tiny.Detector().requires_grad_(False) for size in (64, 96)}
    calls = [
        (name, (torch.randint(256, (1, 3, size, size)) / 255,)) for name, size in zip(models, (64, 96), strict=True)
    ]
    lower(FOLDER / "detector.pte", {name: export(models[name], batch) for name, batch in calls}, "xnnpack")
    eager_case(models, calls).save(FOLDER / "detector.pte")


def pose():
    model, path = tiny.Pose().requires_grad_(False), FOLDER / "pose.pte"
    calls = [(f"forward_{size}", (torch.rand(1, 3, size, size),)) for size in (8, 12)]
    lower(path, {name: export(model, batch) for name, batch in calls}, "xnnpack")
    eager_case(dict.fromkeys(dict(calls), model), calls).save(path)


def with_schema():
    def tensor(dtype, *shape):
        return {
            "kind": "Tensor",
            "dtype": dtype,
            "shape": [dim if isinstance(dim, dict) else {"kind": "constant", "value": dim} for dim in shape],
        }

    length = {"kind": "range", "range": {"min": 3, "max": 23, "step": 4}}
    places = [{"paramSide": "input", "tensorIdx": index, "dimIdx": 1} for index in (0, 1)]
    inputs, outputs = [tensor("int64", 1, length), tensor("float32", 1, length)], [tensor("float32", 1, 16, length)]
    schema = {
        "forward": {"inputs": inputs, "outputs": outputs, "runtimeConstraints": [{"kind": "equality", "dims": places}]}
    }

    def shorter(module, batches, shapes):
        del batches[-1]
        return module

    constants = {"get_model_schema": json.dumps(schema), "get_ids": [3, 4], "get_table": torch.eye(2)}
    write("text_schema_vulkan_fp16", tiny.Text(), "vulkan_fp16", 5e-3, change=shorter, constants=constants)


def unrunnable():
    """No results go with these."""
    from executorch.exir.backend.test.op_partitioner_demo import AddMulPartitionerDemo

    def branch(x):
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))

    def lacking(x):
        return torch.rand(2, 2) * torch.nn.functional.pdist(x + x)

    for name, function, backend in [("branch", branch, "portable"), ("foreign", lacking, [AddMulPartitionerDemo()])]:
        program = export(tiny.Function(function), (torch.ones(2, 2),))
        lower(FOLDER / "unrunnable" / f"{name}.pte", {"forward": program}, backend, {"get_answer": 42})


COMMON = {
    **{f"image_{one}": lambda name, one=one: write(name, tiny.Image(), one) for one in BACKENDS},
    **{f"text_{one}": lambda name, one=one: write(name, tiny.Text(), one) for one in BACKENDS},
    "cache_xnnpack": lambda name: write(name, tiny.Cache(), "xnnpack", constants={"get_max_seq_len": 6}),
    "image_xnnpack_int8": lambda name: write(name, tiny.Image(), "xnnpack", ROUNDED, change=int8(is_per_channel=True)),
    "dense_xnnpack_dynamic_int8": lambda name: write(
        name, tiny.Dense(), "xnnpack", change=int8(is_per_channel=True, is_dynamic=True), on_runtime=True
    ),
    "dense_xnnpack_dynamic_int4": lambda name: write(
        name, tiny.Dense(), "xnnpack", ROUNDED, change=int8(is_per_channel=True, is_dynamic=True, **FOUR_BITS)
    ),
    "external/dense": lambda name: write(name, tiny.Dense(), "portable", external_constants=True),
}
NEWEST = {
    "nodes_xnnpack": lambda name: write(name, tiny.xnnpack_nodes(), "xnnpack"),
    "nodes_vulkan": lambda name: write(name, tiny.xnnpack_nodes(), "vulkan"),
    "kernels": lambda name: write(name, tiny.kernels(), "portable"),
    **{f"sizes_{one}": lambda name, one=one: write(name, tiny.sizes(), one) for one in ("portable", "vulkan")},
    **{f"batches_{one}": lambda name, one=one: write(name, tiny.batches(), one) for one in BACKENDS},
    "resized": lambda name: write(name, tiny_operators.resized(), "portable"),
    "scores": lambda name: write(name, tiny.scores(), "xnnpack"),
    "counted": lambda name: write(name, tiny.counted(), "portable"),
    "counter": lambda name: counter(name, "portable"),
    "cache_in_place": lambda name: write(name, tiny.Cache(), "portable", run_reinplace_pass=True),
    "cache_vulkan": lambda name: write(name, tiny.Cache(), "vulkan"),
    "shared_buffer": lambda _: shared_buffer(),
    "language_cache": lambda name: language_cache(name, "portable"),
    "language_cache_vulkan": lambda name: language_cache(name, "vulkan"),
    "undecomposed": undecomposed,
    "numbers": lambda name: write(name, tiny_operators.numbers(), "portable"),
    "quantised_kernels": lambda name: write(
        name, tiny_operators.quantised_kernels(), "portable", on_runtime=True, do_quant_fusion_and_const_prop=True
    ),
    "fused_vulkan": lambda name: write(name, tiny_operators.fused(), "vulkan"),
    "image_xnnpack_fp16": lambda name: write(name, tiny.Image(), "xnnpack", 5e-3, change=halved),
    "channels_last_xnnpack": lambda name: write(name, tiny.convolution(), "xnnpack", change=channels_last),
    "image_xnnpack_tensor_int8": lambda name: write(name, tiny.Image(), "xnnpack", ROUNDED, change=int8()),
    "image_vulkan_fp16": lambda name: write(name, tiny.Image(), "vulkan_fp16", 5e-3),
    "image_vulkan_int8": lambda name: write(name, tiny.Image(), "vulkan", ROUNDED, change=int8(is_per_channel=True)),
    "image_portable_int8": portable_int8,
    "dense_xnnpack_groups": lambda name: write(
        name, tiny.Dense(), "xnnpack", change=in_groups(dynamic=True), on_runtime=True
    ),
    "dense_vulkan_groups": lambda name: write(name, tiny.Dense(), "vulkan", change=in_groups(dynamic=False)),
    "dense_vulkan_dynamic_groups": lambda name: write(name, tiny.Dense(), "vulkan", change=in_groups(dynamic=True)),
    "dense_vulkan_int8": lambda name: write(name, tiny.Dense(), "vulkan", change=vulkan_quantised(weight_bits=8)),
    "dense_vulkan_int4": lambda name: write(name, tiny.Dense(), "vulkan", change=vulkan_quantised(weight_bits=4)),
    "dense_vulkan_static_int8": lambda name: write(
        name, tiny.Dense(), "vulkan", ROUNDED, change=int8(is_per_channel=True)
    ),
    "overflowing_vulkan_fp16": lambda name: write(name, tiny.overflowing(), "vulkan_fp16", 2e-3),
    "pose": lambda _: pose(),
    "detector": lambda _: detector(),
    "with_schema": lambda _: with_schema(),
    "unrunnable": lambda _: unrunnable(),
}
ONE_VERSION = {
    "0.4.0": {"retired_nodes": retired_nodes},
    "1.0.1": {
        "whole_floats_vulkan": lambda name: write(name, tiny_operators.whole_floats(), "vulkan"),
        "clamped_vulkan": lambda name: write(name, tiny_operators.clamped(), "vulkan"),
    },
    "1.6.0": NEWEST,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)

    writers = COMMON | ONE_VERSION.get(FOLDER.name, {})

    def build(name):
        torch.manual_seed(0)
        try:
            writers[name](name)
        except Exception as error:
            print(f"{name}: this version cannot export it: {error!r:.300}", flush=True)

    work_in_parallel(build, arguments.names or list(writers))


if __name__ == "__main__":
    main()
