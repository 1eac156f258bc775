import pytest
from support.triage import create_failure
from support.two_fault_passes import create_pass, has_alpha, has_float16_input, has_old_opset, is_elu, is_leaky_relu

from fusefuzz.triage.matching import FailureMatcher
from fusefuzz.triage.pipeline import triage_failure
from fusefuzz.triage.signature import create_profile

WITH_ALPHA = "y = Elu<alpha=2.0>(x)"


def is_hit(faulty_pass, finding_body, *program):
    signature = triage_failure(*create_failure(faulty_pass, finding_body)).signature
    evaluator, compiled, failure = create_failure(faulty_pass, *program)
    matcher = FailureMatcher(evaluator, compiled, failure)
    return signature.fits(create_profile(compiled, failure)) and matcher.matches(signature)


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        (("t = Elu<alpha=0.5>(x) y = Exp(t)", 14), True),
        (("t = Elu<alpha=0.5>(x) y = Elu<alpha=4.0>(t)",), True),
        (("y = Elu(x)", 12), False),
        # The program has both faults.
        ((WITH_ALPHA, 12), False),
    ],
)
def test_removing_conditions_must_make_program_pass(program, expected):
    assert is_hit(create_pass(has_alpha, has_old_opset), WITH_ALPHA, *program) == expected


def test_failure_that_needs_another_feature_is_no_hit():
    def has_fault(model, node):
        return has_alpha(model, node) and (node.attribute[0].f == 2 or has_float16_input(model, node))

    assert not is_hit(create_pass(has_fault), WITH_ALPHA, "y = Elu<alpha=0.5>(x)", 17, "float16")


def test_failure_that_needs_another_operator_is_no_hit():
    assert is_hit(create_pass(is_elu), "y = Elu(x)", "t = Elu(x) y = Exp(t)")
    # Elu is correct on the positive result of Exp, so only LeakyRelu causes this failure.
    body = "t = LeakyRelu(x) u = Exp(t) y = Elu(u)"
    assert not is_hit(create_pass(is_elu, is_leaky_relu), "y = Elu(x)", body)
