import itertools

from support import parse_program

from fusefuzz.programs import edits
from fusefuzz.programs.program import Node, Program


def create_program():
    graph = """(float[N] x, bool c, float unused) => (float[N] y) <float t0 = {2}, float t2 = {3}> {
        dead = Add(unused, t2)
        n = Neg(x)
        y = If(c) <then_branch = a () => (p) { p = Mul(n, t0) q = Abs(t2) }, else_branch = b () => (e) { e = Abs(x) }>
    }"""
    return parse_program(graph, x=[1], c=True, unused=0)


def test_unique_names_skip_defined_names():
    assert list(itertools.islice(edits.generate_unique_names(create_program()), 2)) == ["t1", "t3"]


def test_replace_uses_reaches_subgraphs_and_keeps_definition():
    program = create_program()
    edits.replace_uses(program, "n", "x")
    edits.replace_uses(program, "y", "x")
    assert program.get_producers()["p"].inputs == ["x", "t0"]
    assert program.get_producers()["n"].op == "Neg"
    assert program.outputs == ["x"]


def test_rename_values_changes_definitions_and_uses():
    program = create_program()
    old_names = edits.get_value_names(program)
    edits.rename_values(program, {name: name.upper() for name in old_names})
    assert edits.get_value_names(program) == {name.upper() for name in old_names}
    assert program.nodes[-1].get_referenced_names() == ["C", "N", "T0", "T2", "X"]
    assert (program.outputs, list(program.symbolic_dims), list(program.type_hints)) == (["Y"], ["X"], ["Y"])


def test_remove_dead_code_keeps_values_that_subgraphs_use():
    program = create_program()
    program.outputs.append("y")
    edits.remove_dead_code(program)
    assert edits.get_value_names(program) == {"x", "c", "t0", "n", "y", "p", "e"}
    assert program.outputs == ["y"]


def test_sort_nodes_moves_only_dependencies():
    program = create_program()
    program.nodes.reverse()
    edits.sort_nodes(program)
    assert [node.op for node in program.nodes] == ["Neg", "If", "Add"]


def test_sort_nodes_handles_chain_deeper_than_recursion_limit():
    nodes = [Node("Neg", [f"t{index}"], [f"t{index + 1}"]) for index in range(5000)]
    program = Program(nodes[::-1])
    edits.sort_nodes(program)
    assert program.nodes == nodes


def test_dependent_values_follow_subgraph_uses():
    assert edits.get_dependent_values(create_program(), ["t0"]) == {"t0", "y"}


def test_replace_uses_skips_a_subgraph_that_shadows_the_name():
    graph = """(float[2] x, float[2] other, bool c) => (float[2] y) {
        y = If(c) <then_branch = t () => (p) <float[2] x = {1, 2}> { p = Neg(x) },
                   else_branch = e () => (q) { q = Abs(x) }>
    }"""
    program = parse_program(graph, x=[1, 2], other=[3, 4], c=True)
    edits.replace_uses(program, "x", "other")
    assert {node.op: node.inputs for node in program.list_all_nodes()} == {"If": ["c"], "Neg": ["x"], "Abs": ["other"]}
