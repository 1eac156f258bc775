import math
import sys
from dataclasses import replace

import pytest
from support import OLD_PYTHON, compile_graph, requires_old_python

from fusefuzz.campaign.baseline_build import create_baseline_build, is_shared
from fusefuzz.campaign.config import CampaignConfig
from fusefuzz.oracle.verdict import Equivalent, Failed, Recurrence, Rejected, Tolerated
from fusefuzz.records.reasons import Symptom, ToleranceReason
from fusefuzz.targets.repetition import RepetitionPlan


@pytest.mark.parametrize(
    ("symptom", "baseline_verdict", "expected"),
    [
        (Symptom.LOAD_ERROR, Failed(Symptom.LOAD_ERROR, "reworded"), True),
        (Symptom.WRONG_VALUE, Failed(Symptom.NONDETERMINISTIC), True),
        (Symptom.NONDETERMINISTIC, Failed(Symptom.CRASH), True),
        (Symptom.CRASH, Failed(Symptom.WRONG_VALUE), False),
        (Symptom.WRONG_VALUE, Equivalent(), False),
        (Symptom.WRONG_VALUE, Tolerated(ToleranceReason.OVERFLOW), False),
        (Symptom.LOAD_ERROR, Rejected("unsupported"), False),
    ],
)
def test_failure_is_shared_only_if_baseline_has_its_symptom(symptom, baseline_verdict, expected):
    assert is_shared(Failed(symptom, "message"), baseline_verdict) == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("baseline_python", "expected_difference"),
    [(sys.executable, None), pytest.param(OLD_PYTHON, "neither build repeats the failure", marks=requires_old_python)],
)
def test_failure_seen_once_is_shared_only_by_the_same_build(baseline_python, expected_difference):
    baseline = create_baseline_build(CampaignConfig(seed=0, baseline_python=baseline_python), math.inf)
    compiled = compile_graph("(float[2] x) => (float[2] y) { y = Neg(x) }", x=[1, 2])
    baseline = replace(
        baseline, evaluator=baseline.evaluator.replace_options(repetition_plan=RepetitionPlan(max_run_count=2))
    )
    failure = Failed(Symptom.CRASH).to_nondeterministic(Recurrence(0, 1000))
    assert baseline.describe_difference(compiled, failure) == expected_difference
