import pytest
from support import parse_program

from fusefuzz.campaign.operator_pairs import MAX_ATTEMPTS_PER_FAMILY, OperatorPairCoverage, find_operator_pairs
from fusefuzz.strategies.choice_protocol import ChoiceSequence

PAIR = ("Exp", "Relu")


def test_only_adjacent_referenced_operators_form_pairs():
    program = parse_program("(float x) => (float y) { a = Exp(x) b = Relu(a) c = Neg(b) y = Exp(c) }", x=1)
    assert find_operator_pairs(program, ["Exp", "Relu"]) == {PAIR}


def test_families_share_weight_of_pair():
    coverage = OperatorPairCoverage()
    for family_name in ("first", "second"):
        coverage.record_program(family_name, {PAIR}, False, None)
    assert coverage.compute_weight_fractions() == pytest.approx({("first", PAIR): 1 / 6, ("second", PAIR): 1 / 6})


@pytest.mark.parametrize(("has_fired", "attempt_count"), [(True, 1), (False, MAX_ATTEMPTS_PER_FAMILY)])
def test_fired_or_exhausted_pair_has_no_weight(has_fired, attempt_count):
    coverage = OperatorPairCoverage()
    for _ in range(attempt_count):
        coverage.record_program("family", {PAIR}, has_fired, ChoiceSequence(b"pattern"))
    assert coverage.compute_weight_fractions() == {}
