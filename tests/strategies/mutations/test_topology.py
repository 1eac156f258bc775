import numpy as np
import pytest
from support import run_unfused

from fusefuzz.programs.build import compile_program
from fusefuzz.strategies.mutations import topology

SINGLE = "(float[2,3] x) => (float[2,3] y) { y = Tanh(x) }"
CHAIN = "(float[2,3] x) => (float[2,3] y) { t = Tanh(x) y = Exp(t) }"


@pytest.mark.parametrize(
    ("mutation", "graph", "expected"),
    [
        (topology.expose_intermediate, CHAIN, {"Exp(Tanh(x)); Tanh(x)"}),
        (topology.add_intermediate_consumer, CHAIN, {"Exp(Tanh(x)); Neg(Tanh(x))"}),
        (topology.duplicate_consumer, CHAIN, {"Exp(Tanh(x)); Exp(Tanh(x))", "Exp(Tanh(x)); Neg(Exp(Tanh(x)))"}),
        (topology.insert_node_after_input, SINGLE, {f"Tanh({op}(x))" for op in ("Neg", "Relu", "Abs", "Sigmoid")}),
        (topology.insert_node_after_intermediate, CHAIN, {"Exp(Neg(Tanh(x)))", "Exp(Relu(Tanh(x)))"}),
        (topology.insert_transposes, SINGLE, {"Transpose(Tanh(Transpose(x)))"}),
        (
            topology.replace_with_second_output,
            SINGLE,
            {"Tanh(Split(input)[1])", "Tanh(Split(input)[1]); Neg(Split(input))"},
        ),
        (topology.duplicate_pattern, SINGLE, {"Tanh(Tanh(x))", "Tanh(x); Tanh(x)", "Tanh(x); Tanh(input)"}),
    ],
    ids=lambda value: getattr(value, "key", ""),
)
def test_mutation_gives_exactly_these_graphs(describe_mutations, mutation, graph, expected):
    assert describe_mutations(mutation, graph) == expected


def test_add_boundary_consumers(describe_mutations):
    on_input = {"Tanh(x); Neg(x); Identity(x)", "Tanh(x); Concat(x, x)"}
    on_output = {"Neg(Tanh(x)); Identity(Tanh(x))", "Concat(Tanh(x), Tanh(x))", "Neg(Tanh(x)); Tanh(x)"}
    assert describe_mutations(topology.add_boundary_consumers, SINGLE) >= on_input | on_output


def test_add_subgraph_consumer(mutate, parse):
    captured_names = set()
    for program in mutate(topology.add_subgraph_consumer, parse(CHAIN)):
        then_branch, else_branch = program.get_graphs()[1:]
        assert then_branch.nodes[0].inputs == else_branch.nodes[0].inputs
        captured_names.update(then_branch.nodes[0].inputs)
    assert captured_names == {"x", "t", "y"}


def test_append_node_to_output(mutate, parse):
    programs = mutate(topology.append_node_to_output, parse(SINGLE))
    assert all("y" in program.get_consumers() and "y" not in program.outputs for program in programs)
    assert len({program.nodes[-1].op for program in programs}) > 5


def test_insert_no_op_adds_one_node_and_keeps_the_result(mutate, parse):
    source = parse(CHAIN)
    expected = run_unfused(compile_program(source)).outputs["0"]
    for program in mutate(topology.insert_no_op, source):
        assert len(program.nodes) == 3
        np.testing.assert_array_equal(run_unfused(compile_program(program)).outputs["0"], expected)


@pytest.mark.parametrize("mutation", [topology.insert_transposes, topology.replace_with_second_output])
def test_pattern_receives_the_same_values(mutate, parse, mutation):
    source = parse("(float[2,2,2] x) => (float[8] y) <int64[1] shape = {8}> { y = Reshape(x, shape) }")
    for program in mutate(mutation, source, 8):
        assert run_unfused(compile_program(program)).outputs["0"].tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
