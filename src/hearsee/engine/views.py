"""One line that says what a tensor holds, wherever it lies. It is what a debugger shows for hearsee's tensors."""

from typing import Any

import numpy as np

_SHOWN = 4  # first values


def describe(tensor: Any, *, scale: Any = None, zero_point: Any = 0) -> str:
    """The dtype, shape, strides (in elements), device, range, counts of NaN and Inf, and first values of a tensor.

    `tensor` is one of hearsee's, or anything that NumPy can read. Give `scale`, and `zero_point` if there is one, to
    see quantised levels as the numbers that they stand for.
    """
    stored = np.asarray(tensor)
    strides = tuple(stride // stored.itemsize for stride in stored.strides)
    place = tensor.device.id if hasattr(getattr(tensor, "device", None), "id") else "cpu"
    head = f"{stored.dtype}{'' if scale is None else ' (quantised)'} {stored.shape} strides {strides} on {place}"
    if not stored.size:
        return f"{head}: empty"
    values = stored if scale is None else (stored.astype(np.float64) - zero_point) * scale
    if values.dtype.kind not in "biu":
        values = values.astype(np.promote_types(np.float32, f"f{max(2, values.itemsize)}"), copy=False)
    finite = values[np.isfinite(values)]
    span = f"{_number(finite.min())} to {_number(finite.max())}" if finite.size else "nothing finite"
    faults = f"{np.isnan(values).sum()} NaN, {np.isinf(values).sum()} Inf"
    first = [*map(_number, values.flat[:_SHOWN]), *["..."] * (values.size > _SHOWN)]
    return f"{head}: {span}, {faults}, [{', '.join(first)}]"


def _number(value: np.generic) -> str:
    return f"{value.item():.4g}" if value.dtype.kind == "f" else str(value)
