import numpy as np
from support import parse_program

BRANCHES = """(float[N] x, bool c) => (float[N] y) <float w = {2}> {
    y = If(c) <then_branch = a () => (t) { s = Mul(x, w) t = Neg(s) }, else_branch = b () => (e) { e = Abs(x) }>
}"""


def test_referenced_names_include_only_outer_scope_names():
    (node,) = parse_program(BRANCHES, x=[1], c=True).nodes
    assert node.get_referenced_names() == ["c", "x", "w", "x"]


def test_queries_include_subgraphs():
    program = parse_program(BRANCHES, x=[1], c=True)
    assert [node.op for node in program.list_all_nodes()] == ["If", "Mul", "Neg", "Abs"]
    assert [node.op for node in program.get_consumers()["x"]] == ["Mul", "Abs"]
    assert program.get_producers()["e"].op == "Abs"


def test_editing_copy_leaves_original_unchanged():
    program = parse_program(BRANCHES, x=[1], c=True)
    program.expected_outputs = [np.ones(1)]
    original_text, copy = repr(program), program.copy()
    for node in copy.list_all_nodes():
        node.inputs.clear()
    for container in (copy.inputs, copy.weights, copy.symbolic_dims, copy.outputs):
        container.clear()
    assert repr(program) == original_text
    assert copy.expected_outputs is None


def test_overridden_initializer_is_not_constant():
    graph = "(float w) => (float y) <float w = {1}, float v = {2}> { c = Constant<value=float {3}>() y = Sum(w, v, c) }"
    program = parse_program(graph, w=5)
    assert program.get_constants() == {"v": 2, "c": 3}
    assert program.get_overridden_initializers() == {"w"}
    assert program.get_inputs_and_weights() == {"w": 5, "v": 2}


def test_repr():
    program = parse_program("(float[N] x) => (float[N] y) <float w = {2}> { y = Elu<alpha=0.1>(x) }", x=range(9))
    assert repr(program).splitlines() == [
        "opset 17",
        "input x: float32[N]",
        "weight w: float32[] {2.0}",
        "y = Elu(x, alpha=0.1)",
        "output y",
    ]
