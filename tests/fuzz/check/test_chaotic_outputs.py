import numpy as np
import pytest

from fusefuzz.check.chaotic_outputs import is_within_chaotic_error
from fusefuzz.oracle.bounds import OutputBounds
from fusefuzz.oracle.comparison import OutputComparison

ELEMENT_COUNT = 1000


def create_errors(count, magnitude):
    return np.where(np.arange(ELEMENT_COUNT) < count, float(magnitude), 0.0)


@pytest.mark.parametrize(
    ("holdout_errors", "fused_errors", "is_expected_within"),
    [
        pytest.param((50, 10), (100, 20), True, id="similar-errors"),
        pytest.param((50, 10), (300, 10), False, id="many-more-elements"),
        pytest.param((50, 10), (1, 50), False, id="much-larger-error"),
        pytest.param((50, 2), (1, 2), False, id="holdout-near-the-envelope"),
        pytest.param((5, 10), (1, 2), False, id="few-outliers"),
    ],
)
def test_fused_error_must_resemble_that_of_a_perturbed_run(holdout_errors, fused_errors, is_expected_within):
    expected, actual, holdout = np.zeros(ELEMENT_COUNT), create_errors(*fused_errors), create_errors(*holdout_errors)
    comparison = OutputComparison("0", expected, actual, actual, tolerance=np.ones(ELEMENT_COUNT))
    bounds = OutputBounds([ELEMENT_COUNT], [ELEMENT_COUNT], 1, holdout, holdout)
    assert is_within_chaotic_error(comparison, bounds) == is_expected_within
