import pytest


def has_sum_output(program):
    return any(node.outputs[1:3] == ["", ""] for node in program.nodes)


def test_bias_behind_a_cast_is_fused(find_program):
    assert find_program("fused-skip-layer-norm", "MatMul>Cast", removed="Add")


def test_bias_is_fused_although_the_sum_is_an_output(find_program):
    assert find_program("fused-skip-layer-norm", removed="Add", condition=has_sum_output)


@pytest.mark.parametrize(
    ("edges", "removed"),
    [("Transpose>FusedMatMul", "Transpose"), ("Mul>FusedMatMul", "Mul"), ("FusedMatMul>Div", "Div")],
)
def test_fused_matmul_absorbs_its_neighbor(edges, removed, find_program):
    assert find_program("fused-matmul", edges, removed=removed)
