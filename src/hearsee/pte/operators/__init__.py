"""The operators of portable kernels and of Vulkan delegates, in one table. Importing a module adds its rows."""

from hearsee.pte.operators import (  # noqa: F401
    arithmetic,
    caches,
    indexing,
    networks,
    quantised,
    reductions,
    resampling,
    scalars,
    shapes,
    vulkan,
)
from hearsee.pte.operators.table import call, changed_arguments, destinations, is_known

__all__ = ["call", "changed_arguments", "destinations", "is_known"]
