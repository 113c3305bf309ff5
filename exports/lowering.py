"""From PyTorch modules to `.pte` files and their expected results, with ExecuTorch 0.4 or later."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import torch
from cases import Call, Case
from executorch import exir
from torch.utils._pytree import tree_leaves

_jobs = []


def arrays(values):
    leaves = [one.detach() if isinstance(one, torch.Tensor) else torch.tensor(one) for one in tree_leaves(values)]
    return [one.numpy().copy() for one in leaves]


def partitioners(backend):
    if backend == "xnnpack":
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

        return [XnnpackPartitioner()]
    if backend in ("vulkan", "vulkan_fp16"):
        from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner

        class Partitioner(VulkanPartitioner):
            def partition(self, program):
                """Without partitions that compute only sizes, on which the exporter fails."""
                result = super().partition(program)
                nodes = [one for one in result.tagged_exported_program.graph.nodes if "delegation_tag" in one.meta]
                useful = {one.meta["delegation_tag"] for one in nodes if not isinstance(one.meta["val"], torch.SymInt)}
                for node in nodes:
                    if node.meta["delegation_tag"] not in useful:
                        result.partition_tags.pop(node.meta.pop("delegation_tag"), None)
                return result

        return [Partitioner({"force_fp16": True} if backend == "vulkan_fp16" else {})]
    return []


def lower(path, programs, backend, constant_methods=None, preserved=None, **config):
    """Write exported programs, by method name, as one file. `config` is that of `ExecutorchBackendConfig`."""
    edge = exir.to_edge_transform_and_lower(
        programs,
        partitioner=partitioners(backend) if isinstance(backend, str) else backend,
        constant_methods=constant_methods,
        compile_config=exir.EdgeCompileConfig(
            _check_ir_validity=False, **{"preserve_ops": preserved} if preserved else {}
        ),
    )
    program = edge.to_executorch(exir.ExecutorchBackendConfig(extract_delegate_segments=True, **config))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(program.buffer)
    if getattr(program, "_tensor_data", None):
        program.write_tensor_data_to_file(str(path.parent))


def quantised(module, batches, dynamic_shapes=None, quantizer=None, **settings):
    """The module as XNNPACK's quantiser leaves it. `settings` are those of its symmetric configuration."""
    try:
        from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
        from torchao.quantization.pt2e import quantize_pt2e

        captured = torch.export.export(module, batches[0], dynamic_shapes=dynamic_shapes).module()
    except ImportError:  # before ExecuTorch 0.7
        from torch.ao.quantization import quantize_pt2e
        from torch.ao.quantization.quantizer import xnnpack_quantizer

        captured = torch.export.export_for_training(module, batches[0], dynamic_shapes=dynamic_shapes).module()
    config = xnnpack_quantizer.get_symmetric_quantization_config(**settings)
    quantizer = quantizer or xnnpack_quantizer.XNNPACKQuantizer().set_global(config)
    quantizer.transform_for_annotation = lambda model: model  # it would turn integer constants into floats
    observed = quantize_pt2e.prepare_pt2e(captured, quantizer)
    for batch in batches:
        observed(*batch)
    return quantize_pt2e.convert_pt2e(observed)


def eager_case(modules, calls, tolerance=1e-4):
    """`calls` are pairs of a method's name and its inputs."""
    with torch.no_grad():
        return Case([Call(name, arrays(inputs), arrays(modules[name](*inputs))) for name, inputs in calls], tolerance)


def runtime_case(path, calls, tolerance=1e-4):
    """As `eager_case`, with the results of ExecuTorch's own runtime."""
    from executorch.extension.pybindings.portable_lib import _load_for_executorch

    loaded = _load_for_executorch(str(path))
    results = [Call(name, arrays(inputs), arrays(loaded.run_method(name, inputs))) for name, inputs in calls]
    return Case(results, tolerance, "executorch")


def work_in_parallel(work, jobs):
    """Share the jobs among a process for each core. Exporting is one thread of Python."""
    torch.set_num_threads(1)
    _jobs[:] = [partial(work, job) for job in jobs]  # forked workers inherit them, so they need not be picklable
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("fork")) as pool:
        list(pool.map(_work, range(len(jobs))))


def _work(index):
    _jobs[index]()
