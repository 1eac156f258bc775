import pytest
from support import run_unfused

from fusefuzz.programs.build import compile_program
from fusefuzz.strategies.mutations import scopes

SCALE = "(float[2] x) => (float[2] y) <float w = {4}> { t = Mul(x, w) y = Neg(t) }"


@pytest.mark.parametrize(
    ("mutation", "expected_op", "expected_output"),
    [
        (scopes.move_into_if, "If", [-4, -8]),
        (scopes.move_into_loop, "Loop", [[-4, -8], [-4, -8]]),
        (scopes.move_into_function, "Pattern", [-4, -8]),
    ],
)
def test_graph_becomes_one_node_with_the_same_values(mutate, parse, mutation, expected_op, expected_output):
    for program in mutate(mutation, parse(SCALE), 6):
        assert [node.op for node in program.nodes] == [expected_op]
        assert run_unfused(compile_program(program)).outputs["0"].tolist() == expected_output


def test_taken_branch_sometimes_has_its_own_initializers(mutate, parse):
    programs = mutate(scopes.move_into_if, parse(SCALE))
    assert {len(program.nodes[0].attrs["then_branch"].weights) for program in programs} == {0, 1}
