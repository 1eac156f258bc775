import pytest
from support.faulty_passes import wrong_value
from support.triage import create_state

from fusefuzz.triage.error_size import has_gross_error


@pytest.mark.parametrize(("values", "expected"), [([-3, 10], True), ([-0.5, 10], False), ([-1e-3, 0], False)])
def test_error_is_gross_relative_to_largest_element_and_to_one(values, expected):
    state = create_state("(float[2] x) => (float[2] y) { y = Relu(x) }", wrong_value, x=values)
    assert has_gross_error(state.evaluator, state.compiled) == expected
