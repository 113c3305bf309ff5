"""Whether two graphs of one method, or one graph on two devices, give the same for made-up inputs."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from hearsee.errors import InputError
from hearsee.media.arrays import Array
from hearsee.programs.arguments import Sizes, made_up, sizes_at
from hearsee.programs.compiled import About, Graph
from hearsee.pte.signature import Signature

_GROWTH = 37  # steps above its smallest size at which an axis is tried: odd, and quick on large models
_TOLERANCE = 1e-3  # of an output's largest value; sums in another order stay a hundred times closer
_ROUNDED_TOLERANCE = 6e-2  # in int8 MiniLM, steps that round the other way add up to 2e-2


def trial_sizes(signature: Signature) -> Sizes:
    return sizes_at(signature, 0.5, _GROWTH)


def trial_of(graph: Graph) -> tuple[list[Any], dict[str, Array]] | None:
    """Made-up arguments with their outputs, if any give outputs that are worth comparing."""
    signature = graph.about.signature
    for sizes, whole in itertools.product([trial_sizes(signature), sizes_at(signature, 1)], (1, 0)):
        arguments = made_up(signature, sizes, whole)
        try:
            outputs = graph.run(arguments)
        except InputError:
            continue
        if all(np.isfinite(one).any() for one in outputs.values() if one.size):
            return arguments, outputs
    return None


def disagreement(reference: Mapping[str, Array], other: Mapping[str, Array], about: About) -> str:
    """How two runs of one method differ by more than the order of their sums explains, or nothing."""
    for name, expected in reference.items():
        error = _difference(expected, other[name], name in about.rounded or name in about.chosen)
        if error == np.inf:
            return f"{name} is not finite or has another shape"
        if error > (_ROUNDED_TOLERANCE if name in about.rounded else _TOLERANCE):
            return f"{name} is off by {error:.1%} of its largest value"
    return ""


def _difference(reference: Array, other: Array, is_lenient: bool) -> float:
    """The largest error, over the largest value. If lenient, the worst quarter of the values is left out."""
    if reference.shape != other.shape:
        return np.inf
    a, b = (np.asarray(one, np.float64).ravel() for one in (reference, other))
    with np.errstate(invalid="ignore"):
        errors = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.abs(a - b))
    errors[np.isnan(errors)] = np.inf
    worst = np.quantile(errors, 0.75, method="lower") if is_lenient and errors.size else errors.max(initial=0)
    return float(worst / max(np.abs(a[np.isfinite(a)]).max(initial=0), 1e-6))
