from collections import Counter

from fusefuzz.programs import edits
from fusefuzz.programs.build import compile_program
from fusefuzz.programs.convert import from_model
from fusefuzz.strategies.mutations import names

SCALE = "(float[2] x) => (float[2] y) <float w = {4}> { t = Mul(x, w) y = Neg(t) }"
GATHER = "(float[2,2] x) => (float[2] y) <int64 index = {0}> { y = Gather(x, index) }"


def convert_both_ways(program):
    return from_model(compile_program(program.copy()).model, program.inputs)


def get_local_names(graph):
    outputs = [name for node in graph.nodes for name in node.outputs]
    return {*graph.weights, *outputs, *getattr(graph, "parameters", ()), *getattr(graph, "inputs", ())}


def test_generated_names_are_reserved_without_changing_the_pattern(mutate, parse, compute_outputs):
    programs = mutate(names.reserve_generated_names, parse(GATHER), 20)
    assert set().union(*map(edits.get_value_names, programs)) >= {"squeeze_axes", "gather_indices", "x_shape"}
    assert all(compute_outputs(program)[0] == [1, 2] for program in programs)


def test_node_names_survive_conversion_and_repeat_across_scopes(mutate, parse):
    max_counts = set()
    for program in mutate(names.name_nodes, parse(SCALE), 20):
        node_names = [node.name for node in program.list_all_nodes()]
        assert all(node_names)
        assert [node.name for node in convert_both_ways(program).list_all_nodes()] == node_names
        max_counts.add(max(Counter(node_names).values()))
    assert max_counts > {1}


def test_shadowed_name_survives_conversion_and_keeps_the_outer_value(mutate, parse, compute_outputs):
    for program in map(convert_both_ways, mutate(names.shadow_outer_name, parse(SCALE), 20)):
        outer_names = get_local_names(program)
        assert any(outer_names & get_local_names(graph) for graph in program.get_graphs()[1:])
        assert compute_outputs(program)[0] == [-4, -8]


def test_branches_share_their_names(mutate, parse):
    programs = mutate(names.reuse_names_in_branches, parse(SCALE), 40)
    branch_pairs = [program.nodes[0].get_subgraphs() for program in programs]
    assert all(first.outputs == second.outputs for first, second in branch_pairs)
    assert any(
        first.weights[name] != second.weights[name]
        for first, second in branch_pairs
        for name in first.weights.keys() & second.weights.keys()
    )
