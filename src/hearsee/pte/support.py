"""Whether a method can be translated at all."""

from hearsee.pte import operators
from hearsee.pte.contents import VULKAN, XNNPACK, delegated_calls, instructions, portable_calls
from hearsee.pte.file import PteFile


def missing(file: PteFile, name: str) -> list[str]:
    """The delegates, operators and instructions of a method that hearsee cannot translate."""
    plan = file.plans[name]
    calls = sum((delegated_calls(file, one) for one in plan.delegates if one.id == VULKAN), portable_calls(plan))
    backends = sorted({f"the {one.id} delegate" for one in plan.delegates if one.id not in (XNNPACK, VULKAN)})
    has_jumps = any(one.kind == "JumpFalseCall" for one in instructions(plan))
    jumps = ["control flow (torch.cond, map, scan or while_loop)"] * has_jumps
    return [*backends, *jumps, *sorted(one for one in calls if not operators.is_known(one))]
