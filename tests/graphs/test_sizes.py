import json
import operator

from hypothesis import given, settings
from hypothesis import strategies as st

from hearsee.graphs import sizes

RANGES = {"m": (1, 12), "n": (4, 30)}
OPERATIONS = {
    "+": (operator.add, operator.add),
    "-": (operator.sub, operator.sub),
    "*": (operator.mul, operator.mul),
    "min": (sizes.least, min),
    "max": (sizes.most, max),
    "//": (operator.floordiv, operator.floordiv),
    "%": (operator.mod, operator.mod),
}
names = st.sampled_from(list(RANGES))
divisors = names | st.sampled_from([-3, 1, 2, 3, 8])
formulas = st.recursive(
    names | st.integers(-9, 9),
    lambda inner: (
        st.tuples(st.sampled_from(list(OPERATIONS)[:5]), inner, inner)
        | st.tuples(st.sampled_from(["//", "%"]), inner, divisors)
    ),
    max_leaves=8,
)
points = st.fixed_dictionaries({name: st.integers(*ends) for name, ends in RANGES.items()})


def computed(formula, values, column):
    if isinstance(formula, tuple):
        return OPERATIONS[formula[0]][column](*(computed(one, values, column) for one in formula[1:]))
    return values.get(formula, formula)


@given(formulas, points)
@settings(max_examples=600)
def test_a_symbolic_size_is_what_python_computes_and_lies_within_its_bounds(formula, point):
    size = computed(formula, {name: sizes.axis(name, *ends) for name, ends in RANGES.items()}, 0)
    expected, (low, high) = computed(formula, point, 1), sizes.bounds(size)
    assert sizes.evaluate(size, point) == expected
    assert sizes.evaluate(sizes.from_json(json.loads(json.dumps(sizes.to_json(size)))), point) == expected
    assert low <= expected <= high


def test_padding_and_a_convolution_give_the_size_back():
    n = sizes.axis("n", 1, 100)
    assert (n + 6 - 7) // 1 + 1 == n
    assert (n * 384) // (n * 32) == 12
    assert sizes.least(n, 512) == n
