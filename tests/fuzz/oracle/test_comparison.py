import numpy as np
import pytest

from fusefuzz import Target
from fusefuzz.oracle.comparison import compare_output, compute_absolute_error, describe_shape_mismatch

VECTOR = np.zeros(2, np.float32)


@pytest.mark.parametrize(
    ("actual", "expected_text"),
    [
        ({"0": VECTOR}, ""),
        ({}, "the output y is missing"),
        ({"0": VECTOR, "1": VECTOR}, "expected 1 outputs, got 2"),
        ({"0": VECTOR[None]}, "output y: expected float32[2], got float32[1, 2]"),
        ({"0": VECTOR.astype(float)}, "output y: expected float32[2], got float64[2]"),
    ],
)
def test_shape_mismatch_text(actual, expected_text):
    assert describe_shape_mismatch({"0": VECTOR}, actual, ["y"]) == expected_text


@pytest.mark.parametrize(
    ("left", "right", "expected_error"),
    [
        ([1.0, np.nan, np.inf, np.nan], [1.5, np.nan, np.inf, 0.0], [0.5, 0, 0, np.inf]),
        ([2**60], [2**60 + 1], [1]),
        (np.array(["a", "b"], object), np.array(["a", "c"], object), [0, np.inf]),
    ],
)
def test_absolute_error(left, right, expected_error):
    with np.errstate(invalid="ignore"):
        assert compute_absolute_error(np.asarray(left), np.asarray(right)).tolist() == expected_error


@pytest.mark.parametrize(
    ("value", "thorough", "is_mismatch"), [(1.0001, True, True), (1.0001, False, False), (1.01, False, True)]
)
def test_small_element_gets_limited_share_of_median_tolerance(value, thorough, is_mismatch):
    expected, actual = np.float32([1e6, 1e6, 1]), np.float32([1e6, 1e6, value])
    mask = compare_output("0", expected, actual, Target(), thorough=thorough).mismatch_mask
    assert mask.tolist() == [False, False, is_mismatch]


@pytest.mark.parametrize(("dtype", "expected", "actual"), [("int8", -128, -127), ("uint32", 1005, 1006)])
def test_relative_tolerance_of_integers(dtype, expected, actual):
    values = np.array([expected, expected], dtype), np.array([expected, actual], dtype)
    assert not compare_output("0", *values, Target(rtol=0.1), thorough=True).mismatch_mask.any()
    assert compare_output("0", *values, Target(rtol=1e-4), thorough=True).mismatch_mask.tolist() == [False, True]


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize(
    ("tolerances", "expected_mask"),
    [({"atol": 1}, [False, True]), ({"rtol": 0.05}, [True, False]), ({"atol": 1, "rtol": 0.05}, [False, False])],
)
def test_fixed_tolerance(dtype, tolerances, expected_mask):
    expected, actual = np.array([10, -100], dtype), np.array([11, -104], dtype)
    comparison = compare_output("0", expected, actual, Target(**tolerances), thorough=True)
    assert comparison.mismatch_mask.tolist() == expected_mask


def test_difference_includes_worst_element():
    expected = np.zeros(20, np.float32)
    difference = compare_output("0", expected, np.arange(20, dtype="f"), Target(), thorough=True).to_difference(["y"])
    assert [element.index for element in difference.elements] == [1, 2, 3, 4, 5, 6, 7, 19]
    assert str(difference) == "output y: 19 of 20 elements differ, by up to 19; element 1 is 1.0 instead of 0.0"
