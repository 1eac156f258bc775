import pytest


@pytest.mark.parametrize("edges", ["GroupNormalization", "InstanceNormalization>Reshape Shape>Reshape", "Div>Reshape"])
def test_family_draws_group_norm_spelling(edges, find_program):
    assert find_program("group-norm", edges)


@pytest.mark.parametrize("edges", ["RMSNormalization", "Sqrt>Reciprocal", "Add>Pow Pow>Mul", "ReduceSum", "ReduceL2"])
def test_family_draws_rms_norm_spelling(edges, find_program):
    assert find_program("residual-rms-norm", edges)
