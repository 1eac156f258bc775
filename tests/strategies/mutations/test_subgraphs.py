import pytest

from fusefuzz.strategies.mutations import scopes, subgraphs

SCALE = "(float[2] x) => (float[2] y) <float w = {4}> { t = Mul(x, w) y = Neg(t) }"


@pytest.fixture
def branching_program(mutate, parse):
    return next(program for program in mutate(scopes.move_into_if, parse(SCALE)) if not program.get_graphs()[1].weights)


def test_loop_captures_a_value(mutate, parse, compute_outputs):
    captured_names = set()
    for program in mutate(subgraphs.add_loop_consumer, parse(SCALE), 20):
        captured_names.add(program.nodes[-1].get_referenced_names()[-1])
        assert len(compute_outputs(program)) == 2
    assert captured_names == {"x", "w", "t", "y"}


def test_one_node_moves_into_an_if(mutate, parse, compute_outputs):
    programs = mutate(subgraphs.move_node_into_if, parse(SCALE), 10)
    assert {tuple(node.op for node in program.nodes) for program in programs} == {("If", "Neg"), ("Mul", "If")}
    assert all(compute_outputs(program) == [[-4, -8]] for program in programs)


def test_constant_gets_each_scope(mutate, branching_program, compute_outputs):
    forms = set()
    for program in mutate(subgraphs.move_constants_into_subgraphs, branching_program, 20):
        branch = program.nodes[0].attrs["then_branch"]
        forms.add((len(branch.weights), branch.nodes[0].op))
        assert compute_outputs(program) == [[-4, -8]]
    assert forms == {(1, "Mul"), (0, "Constant"), (0, "Mul")}


def test_value_is_returned_twice_by_a_branch_or_by_the_graph(mutate, branching_program, compute_outputs):
    forms = set()
    for program in mutate(subgraphs.return_value_twice, branching_program, 20):
        branch_outputs = next(node for node in program.nodes if node.op == "If").attrs["then_branch"].outputs
        forms.add((len(branch_outputs), len(set(branch_outputs)), len(program.outputs)))
        assert compute_outputs(program)[0] in ([-4, -8], [4, 8])
    assert forms == {(2, 1, 1), (1, 1, 3)}


def test_branch_returns_its_initializer(mutate, branching_program, compute_outputs):
    for program in mutate(subgraphs.return_local_initializer, branching_program, 6):
        branch = program.nodes[0].attrs["then_branch"]
        initializer = branch.weights[branch.outputs[-1]]
        assert compute_outputs(program)[-1] in (initializer.tolist(), (-initializer).tolist())
