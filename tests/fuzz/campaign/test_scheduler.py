from collections import Counter
from itertools import count

import pytest

from fusefuzz import Family
from fusefuzz.campaign.corpus import CorpusCandidate
from fusefuzz.campaign.costs import CostTable
from fusefuzz.campaign.feedback import RoundFeedback
from fusefuzz.campaign.scheduler import MAX_LAG, ROUNDS_PER_PLAN, Scheduler, get_feedback_round_count
from fusefuzz.records.summary import Counts
from fusefuzz.strategies import registry
from fusefuzz.strategies.choice_protocol import ChoiceSequence
from fusefuzz.targets.registry import TARGET_SPECS, USER_PASS_SPEC

FAMILIES = {name: Family(name, lambda builder: []) for name in ("first", "second")}
PROGRAM_COUNTS = Counter(first=50, second=50)
COUNTS = Counts(programs=100, families=PROGRAM_COUNTS, watched=PROGRAM_COUNTS)
CANDIDATE = CorpusCandidate("first", ChoiceSequence(b"pattern"), ("feature",))
FEEDBACK_ROUND_COUNT = 4
GUIDED_ROUND = next(index for index in count() if get_feedback_round_count(index) == FEEDBACK_ROUND_COUNT)


def plan_after(feedback, spec, guided=True):
    scheduler = Scheduler(FAMILIES, spec, ["Pass"], guided=guided)
    for _ in range(FEEDBACK_ROUND_COUNT):
        assert scheduler.get_plan(GUIDED_ROUND) is None
        scheduler.record_feedback(COUNTS, feedback)
    return scheduler.get_plan(GUIDED_ROUND)


def test_plan_depends_only_on_rounds_within_bounded_lag():
    feedback_counts = [get_feedback_round_count(index) for index in range(1000)]
    assert feedback_counts == sorted(feedback_counts)
    assert all(0 <= index - end < MAX_LAG + ROUNDS_PER_PLAN for index, end in enumerate(feedback_counts))


def test_family_that_fires_user_pass_gets_weight_and_parents():
    feedback = RoundFeedback(relevant_counts=Counter(first=10), corpus_candidates=[CANDIDATE])
    plan = plan_after(feedback, USER_PASS_SPEC)
    assert plan.family_weights["first"] > 20 * plan.family_weights["second"] > 0
    assert (plan.parents, plan.trace_intervals) == ({"first": [CANDIDATE.choices]}, {})


def test_unguided_plan_ignores_feedback():
    feedback = RoundFeedback(relevant_counts=Counter(first=10), corpus_candidates=[CANDIDATE])
    plan = plan_after(feedback, USER_PASS_SPEC, guided=False)
    assert (plan.family_weights, plan.parents) == ({"first": 1, "second": 1}, {})


@pytest.mark.parametrize(
    "feedback",
    [
        RoundFeedback(combinations={("first", "Pass", str(index)) for index in range(20)}),
        RoundFeedback(family_costs=CostTable(PROGRAM_COUNTS, failure_counts=Counter(second=20))),
        RoundFeedback(family_costs=CostTable(PROGRAM_COUNTS, sizes=Counter(second=10**6))),
    ],
    ids=["new coverage", "fewer failures", "smaller programs"],
)
def test_onnxruntime_favors_family_with(feedback):
    weights = plan_after(feedback, TARGET_SPECS["onnxruntime"]).family_weights
    assert weights["first"] > weights["second"]


def test_only_built_in_family_has_no_corpus_on_built_in_target(monkeypatch):
    monkeypatch.setitem(registry.FAMILIES, "first", FAMILIES["first"])
    feedback = RoundFeedback(corpus_candidates=[CANDIDATE, CANDIDATE._replace(family_name="second")])
    assert list(plan_after(feedback, TARGET_SPECS["onnxruntime"]).parents) == ["second"]


def test_rewriter_is_traced_less_after_the_first_programs_of_a_family():
    assert Scheduler(FAMILIES, TARGET_SPECS["onnxsim"], ["Pass"]).get_plan(0).trace_intervals == {}
    plan = plan_after(RoundFeedback(), TARGET_SPECS["onnxsim"])
    assert (plan.trace_intervals, plan.mergeable_families) == ({"first": 4, "second": 4}, set())


def test_only_mutation_that_keeps_failing_is_sampled():
    costs = CostTable(Counter(sound=50, other=50, failing=50), Counter(failing=10))
    probabilities = plan_after(RoundFeedback(mutation_costs=costs), TARGET_SPECS["onnxruntime"]).mutation_probabilities
    assert list(probabilities) == ["failing"]
    assert 0 < probabilities["failing"] < 0.5


def test_only_family_that_seldom_fails_is_merged():
    plan = plan_after(RoundFeedback(failed_counts=Counter(second=5)), TARGET_SPECS["onnxruntime"])
    assert (plan.trace_intervals, plan.mergeable_families) == ({"first": 16, "second": 16}, {"first"})
