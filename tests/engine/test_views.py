import ml_dtypes
import numpy as np
import pytest

from hearsee import describe


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_floats_are_shown_as_numbers_and_the_range_leaves_out_faults(dtype):
    tensor = np.array([[1.5, np.nan, -np.inf], [-0.25, 256, np.nan]], dtype).T
    expected = "(3, 2) strides (1, 3) on cpu: -0.25 to 256, 2 NaN, 1 Inf, [1.5, -0.25, nan, 256, ...]"
    assert describe(tensor) == f"{np.dtype(dtype)} {expected}"


def test_quantised_levels_are_shown_as_what_they_stand_for():
    line = describe(np.array([[0, 255], [128, 130]], np.uint8), scale=np.array([[0.5], [2]]), zero_point=128)
    assert line == "uint8 (quantised) (2, 2) strides (2, 1) on cpu: -64 to 63.5, 0 NaN, 0 Inf, [-64, 63.5, 0, 4]"


@pytest.mark.parametrize(
    ("tensor", "ending"),
    [
        (np.zeros((0, 3)), "empty"),
        (np.float32(2), "2 to 2, 0 NaN, 0 Inf, [2]"),
        (np.array([np.nan]), "nothing finite, 1 NaN, 0 Inf, [nan]"),
        ([2**60 + 1], f"[{2**60 + 1}]"),
        (np.array([True, False]), "False to True, 0 NaN, 0 Inf, [True, False]"),
    ],
)
def test_odd_tensors(tensor, ending):
    assert describe(tensor).endswith(ending)
