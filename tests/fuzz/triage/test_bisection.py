import numpy as np
import pytest

from fusefuzz.oracle.verdict import Equivalent, Failed, Tolerated
from fusefuzz.records.difference import Difference
from fusefuzz.records.reasons import Symptom, ToleranceReason
from fusefuzz.triage.bisection import bisect_passes

FAILURE = Failed(Symptom.WRONG_SHAPE)
PASSES = ["First", "Second", "Third", "ConstantFolding"]


def create_difference(max_error):
    return Difference("0", "y", [1], 1, max_error, [])


@pytest.mark.parametrize(
    ("fixing_sets", "expected_culprit"),
    [
        ([{"Second"}], ["Second"]),
        ([{"First", "Third"}], ["First", "Third"]),
        ([{"First"}, {"Third"}], ["Third"]),
        ([{"First"}, {"ConstantFolding"}], ["First"]),
        ([], []),
    ],
)
@pytest.mark.parametrize("likely_passes", [[], ["First"]])
def test_culprit_is_minimal_and_prefers_last_pass_that_is_no_cleanup(fixing_sets, expected_culprit, likely_passes):
    def evaluate(disabled_passes):
        return Equivalent() if any(passes <= set(disabled_passes) for passes in fixing_sets) else FAILURE

    assert bisect_passes(evaluate, FAILURE, PASSES, likely_passes) == expected_culprit


def test_pass_whose_disabling_leaves_equally_large_error_is_not_culprit():
    failure = Failed(Symptom.WRONG_VALUE, difference=create_difference("1"))

    def evaluate(disabled_passes):
        max_error = "0.001" if "First" in disabled_passes else "0.9"
        return Tolerated(ToleranceReason.AMPLIFIED_ROUNDING, difference=create_difference(max_error))

    assert bisect_passes(evaluate, failure, PASSES) == ["First"]


def test_intermittent_failure_is_not_attributed_to_unrelated_pass():
    rng, passes = np.random.default_rng(0), ["Faulty", *(f"Unrelated{index}" for index in range(30))]

    def evaluate(disabled_passes):
        return FAILURE if "Faulty" not in disabled_passes and rng.random() < 0.75 else Equivalent()

    assert sum(bisect_passes(evaluate, FAILURE, passes) == ["Faulty"] for _ in range(100)) >= 95
