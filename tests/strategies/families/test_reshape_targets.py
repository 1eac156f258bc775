import pytest


@pytest.mark.parametrize(
    ("name", "edges"),
    [
        ("reshape-like-source", "GlobalAveragePool>Reshape"),
        ("reshape-like-source", "Add>Reshape"),
        ("reshape-arithmetic", "Squeeze>Div"),
        ("reshape-arithmetic", "Gather>Mul"),
        ("reshape-arithmetic", "Slice>Squeeze Squeeze>Unsqueeze"),
    ],
)
def test_target_becomes_a_constant(name, edges, find_program):
    assert find_program(name, edges, removed="Concat")
