"""Lists what a method calls, without translating it or reading any weights."""

from collections import Counter
from collections.abc import Iterator

from hearsee.pte.file import PteFile, is_external
from hearsee.pte.flat import Table, delegate_parts

XNNPACK, VULKAN = "XnnpackBackend", "VulkanBackend"
_NAMESPACES = dict.fromkeys(["sdpa_with_kv_cache", "update_cache", "custom_sdpa"], "llama")  # where a name lacks one
_NAMESPACES |= dict.fromkeys(["conv_with_clamp", "grid_priors"], "et_vk")


def kernel_name(operator: Table) -> str:
    return f"{operator.name}.{operator.overload or 'default'}"


def shader_name(name: str) -> str:
    """A Vulkan delegate's `aten.add.Tensor`, `sym_size.int` or `add`, as a portable kernel would be named."""
    parts = name.split(".")
    if len(parts) == 1:
        return f"executorch_prim::{name}"
    if len(parts) == 2:
        parts.insert(0, _NAMESPACES.get(parts[0], "aten"))
    return f"{parts[0]}::{'.'.join(parts[1:])}"


def instructions(plan: Table) -> Iterator[Table]:
    return (one.instr_args for chain in plan.chains for one in chain.instructions)


def delegate_graph(file: PteFile, delegate: Table) -> tuple[Table, memoryview]:
    """With the constants that it holds itself."""
    magic, schema = {XNNPACK: (b"XH00", "xnnpack"), VULKAN: (b"VH00", "vulkan")}[delegate.id]
    return delegate_parts(file.blob(delegate), magic, schema)


def portable_calls(plan: Table) -> Counter[str]:
    return Counter(kernel_name(plan.operators[one.op_index]) for one in instructions(plan) if one.kind == "KernelCall")


def delegated_calls(file: PteFile, delegate: Table) -> Counter[str]:
    """Empty for a backend whose format hearsee does not know."""
    if delegate.id == XNNPACK:
        return Counter(one.xnode_union.kind for one in delegate_graph(file, delegate)[0].xnodes)
    if delegate.id == VULKAN:
        return Counter(shader_name(one.name) for one in delegate_graph(file, delegate)[0].chain)
    return Counter()


def delegate_constants(file: PteFile, delegate: Table) -> list[Table]:
    if delegate.id not in (XNNPACK, VULKAN):
        return []
    graph = delegate_graph(file, delegate)[0]
    return graph.constant_data if delegate.id == XNNPACK else graph.constants  # type: ignore[no-any-return]


def external_keys(file: PteFile) -> set[str]:
    """The names of the weights that lie in `.ptd` files."""
    keys = set()
    for plan in file.plans.values():
        tensors = (one.val for one in plan.values if one.val and one.val.kind == "Tensor")
        keys |= {one.extra_tensor_info.fully_qualified_name for one in tensors if is_external(one)}
        keys |= {one.named_key for delegate in plan.delegates for one in delegate_constants(file, delegate)}
    return keys - {"", *file.named}
