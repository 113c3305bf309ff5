"""The table itself.

An operator is a function of what the file declares of its (first) result, and of its arguments in the order of
PyTorch's schema. It may leave out trailing arguments that it has no use for, such as a device or memory format.
"""

import inspect
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, repeat
from typing import Any, TypeVar

from hearsee.graphs.faults import UnsupportedError

_Operator = TypeVar("_Operator", bound=Callable[..., Any])

_ROWS: dict[str, tuple[Callable[..., Any], int | None]] = {}  # with the number of arguments that each takes
# Words in the names of overloads that mean the same as the rest. Any other overload needs a row of its own.
_USUAL_OVERLOADS = {"", "default", "out", "Tensor", "Scalar", "IntList", "int", "dim", "dims", "self", "values", "mode"}
_USUAL_OVERLOADS |= {"start", "step", "correction", "src", "value", "unary", "all", "max", "min"}
_CHANGES = {"llama::update_cache": [1], "llama::sdpa_with_kv_cache": [3, 4]}


def operator(*names: str) -> Callable[[_Operator], _Operator]:
    """A name is `namespace::name`, or `name` for ATen. With `.overload`, it serves only that overload."""

    def add(function: _Operator) -> _Operator:
        parameters = inspect.signature(function).parameters.values()
        takes_all = any(one.kind == one.VAR_POSITIONAL for one in parameters)
        count = sum(one.kind == one.POSITIONAL_OR_KEYWORD for one in parameters)
        _ROWS.update(
            {name if "::" in name else f"aten::{name}": (function, None if takes_all else count) for name in names}
        )
        return function

    return add


def is_known(name: str) -> bool:
    return _row(name) is not None


def call(name: str, declared: Any, arguments: Sequence[Any]) -> Any:
    if not (row := _row(name)):
        raise UnsupportedError(name)
    function, count = row
    try:
        return function(*[declared, *arguments][:count])
    except UnsupportedError as error:
        raise UnsupportedError(f"{name} with {error}") from error
    except Exception as error:
        error.add_note(name)
        raise


def changed_arguments(name: str) -> list[int]:
    """The positions of the arguments that the operator changes in place. It gives their new values first."""
    return [0] if _is_in_place(name) else _CHANGES.get(name.partition(".")[0], [])


def destinations(name: str, arguments: Sequence[int], results: Sequence[int], given: Any) -> Iterator[tuple[int, Any]]:
    """Where each of the values goes that an operator has given. Results that only training needs are None."""
    values = list(given) if isinstance(given, list | tuple) else [given]
    changed = [arguments[position] for position in changed_arguments(name)]
    return zip([*changed, *results], chain(values * (1 + _is_in_place(name)), repeat(None)), strict=False)


def _is_in_place(name: str) -> bool:
    return bool(re.match(r"[^.]*[^_]_\.", name))


def _row(name: str) -> tuple[Callable[..., Any], int | None] | None:
    """`add_` computes what `add` does, and `permute_copy` what `permute` does."""
    stem, _, overload = name.partition(".")
    stems = [stem, stem.removesuffix("_"), stem.removesuffix("_copy")]
    is_usual = not stem.startswith("aten::") or set(overload.split("_")) <= _USUAL_OVERLOADS
    return next(filter(None, map(_ROWS.get, [f"{one}.{overload}" for one in stems] + stems * is_usual)), None)
