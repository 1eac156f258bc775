import numpy as np
import pytest

from fusefuzz.check.answers import OutputError
from fusefuzz.check.compare.metrics import compute_relative_error, measure_output_errors


@pytest.mark.parametrize(
    ("expected", "actual", "error"),
    [
        ([3, 4], [3, 3], 0.2),
        ([3, 4, -3e38, np.nan, np.inf], [3, 3, -1e4, np.nan, np.inf], 0.2),
        ([0, 0], [0, 0], 0),
        ([1, 2], [1, np.nan], 1),
        ([1, 2], [1], 1),
    ],
)
def test_relative_error(expected, actual, error):
    assert compute_relative_error(np.array(expected), np.array(actual)) == pytest.approx(error)


def test_output_errors():
    expected, actual = np.float32([[1, 0], [1, 0]]), np.float32([[1, 0], [0, 1]])
    assert measure_output_errors({"0": expected}, {"0": actual}, ["y"]) == [
        OutputError("y", 1, pytest.approx(0.5), 0.5)
    ]
