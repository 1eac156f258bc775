from dataclasses import replace

from support import compile_graph
from support.faulty_passes import wrong_tanh, wrong_value
from support.stubs import apply_passes, create_stub_evaluator

from fusefuzz.oracle.verdict import Failed
from fusefuzz.records.reasons import Symptom
from fusefuzz.triage.predicate import FailurePredicate


def create_program(operator):
    return compile_graph(f"(float[1] x) => (float[1] y) {{ y = {operator}(x) }}", x=[-1])


def create_predicate():
    evaluator = create_stub_evaluator(apply_passes(relu=wrong_value, tanh=wrong_tanh))
    return FailurePredicate(evaluator, Failed(Symptom.WRONG_VALUE), ["relu"])


def test_symptom_culprit_and_enabling_passes_must_match():
    predicate, relu = create_predicate(), create_program("Relu")
    assert predicate.reproduces_failure(relu)
    assert not predicate.reproduces_failure(create_program("Neg"))
    assert not predicate.reproduces_failure(create_program("Tanh"))
    assert not replace(predicate, failure=Failed(Symptom.WRONG_SHAPE)).reproduces_failure(relu)
    assert not replace(predicate, enabling_passes=["relu"]).reproduces_failure(relu)


def test_each_predicate_has_its_own_cache():
    predicate = create_predicate()
    batches = predicate.evaluator.runner.executor.batches
    assert not predicate.reproduces_failure(create_program("Tanh"))
    batches.clear()
    assert not predicate.reproduces_failure(create_program("Tanh"))
    assert batches == []
    assert replace(predicate, culprit=["tanh"]).reproduces_failure(create_program("Tanh"))
    assert predicate.evaluation_count == 1
