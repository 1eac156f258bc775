import pytest
from support import compile_graph
from support.faulty_passes import append_identity, wrong_value
from support.stubs import apply_passes, create_stub_evaluator
from support.triage import list_node_operators

from fusefuzz.oracle.verdict import Failed
from fusefuzz.records.reasons import Symptom
from fusefuzz.targets.executor import DeadlineExceededError
from fusefuzz.triage.pipeline import TriageOptions, triage_failure

FAILURE = Failed(Symptom.WRONG_VALUE)


@pytest.fixture
def compiled():
    return compile_graph("(float[2] x) => (float[2] y) { t = Relu(x) y = Exp(t) }", x=[-1, -2])


@pytest.fixture
def evaluator():
    return create_stub_evaluator(apply_passes(faulty=wrong_value, sound=append_identity), passes=["faulty", "sound"])


def test_failure_is_bisected_and_reduced(evaluator, compiled):
    result = triage_failure(evaluator, compiled, FAILURE)
    assert (result.culprit, result.is_reduced) == (["faulty"], True)
    assert list_node_operators(result.compiled.program) == ["Relu"]


def test_failure_that_does_not_recur_is_nondeterministic(compiled):
    result = triage_failure(create_stub_evaluator(apply_passes()), compiled, FAILURE)
    assert (result.failure.symptom, result.is_reduced) == (Symptom.NONDETERMINISTIC, False)


def test_deadline_gives_unreduced_result_with_culprit(evaluator, compiled):
    def exceed_deadline(state):
        raise DeadlineExceededError

    result = triage_failure(evaluator, compiled, FAILURE, TriageOptions(prepare=exceed_deadline))
    assert (result.compiled, result.culprit, result.is_reduced) == (compiled, ["faulty"], False)


def test_failure_that_needs_no_pass_is_not_reduced_to_bug_of_pass(compiled):
    def replace_exp(model):
        if [node.op_type for node in model.graph.node] == ["Relu", "Exp"]:
            model.graph.node[1].op_type = "Sin"
        return model

    # Bisection cannot disable `mandatory`, which is not among the target's passes.
    evaluator = create_stub_evaluator(apply_passes(mandatory=replace_exp, faulty=wrong_value), passes=["faulty"])
    result = triage_failure(evaluator, compiled, FAILURE)
    assert (result.culprit, list_node_operators(result.compiled.program)) == ([], ["Relu", "Exp"])
