"""Each stage alone, and all stages together, reduce a program to an exact result."""

import numpy as np
import pytest
from support.triage import create_state, list_node_operators

from fusefuzz.triage.reducer import nodes, operators, tensors
from fusefuzz.triage.reducer.driver import propose_feature_normalizations, reduce_coarsely, reduce_program, run_stage
from fusefuzz.triage.reducer.names import improve_readability

# By stage: a graph with a Relu, on which the faulty pass fails, and the operators that remain.
STAGE_CASES = {
    nodes.propose_output_removals: ("(float[2,2] a, float[2,2] y) { a = Exp(x) y = Relu(x) }", ["Relu"]),
    nodes.propose_single_node_cuts: ("(float[2,2] y) { a = Floor(x) b = Relu(a) y = Exp(b) }", ["Relu"]),
    nodes.propose_node_removals: ("(float[2,2] y) { a = Relu(x) y = Sum(a, x, x) }", ["Relu"]),
    operators.propose_simpler_operators: ("(float[2,2] y) { a = Relu(x) y = Exp(a) }", ["Relu", "Neg"]),
    operators.propose_duplicate_placeholders: (
        "(float[2,2] y, float[2,2] z) { a = Floor(x) b = Floor(x) y = Relu(a) z = Exp(b) }",
        ["Neg", "Neg", "Relu", "Exp"],
    ),
    operators.propose_transpose_sources: (
        "(float[2,2] y) { a = Transpose<perm=[1,0]>(x) b = Floor(a) y = Relu(b) }",
        ["Transpose", "Relu"],
    ),
    propose_feature_normalizations: (
        "(float[2,2] y) { c = Constant<value=float {2}>() a = Mul(x, c) y = Relu(a) }",
        ["Mul", "Relu"],
    ),
}
NEGATIVE_MATRIX = [[-1.5, -2], [-3, -4]]


@pytest.mark.parametrize("stage", STAGE_CASES, ids=lambda stage: stage.__name__)
def test_stage(stage):
    graph, expected_operators = STAGE_CASES[stage]
    state = create_state(f"(float[2,2] x) => {graph}", x=NEGATIVE_MATRIX)
    run_stage(state, stage)
    assert list_node_operators(state.current_program) == expected_operators


def test_constant_node_of_subgraph_becomes_placeholder():
    graph = """(float[2,2] x) => (float[2,2] y) <bool c = {1}, float[2,2] w = {1, 2, 3, 4}> {
        a = If(c) <then_branch = t () => (float[2,2] r) { r = Neg(w) },
                   else_branch = e () => (float[2,2] s) { s = Floor(w) }>
        y = Relu(a)
    }"""
    state = create_state(graph, x=NEGATIVE_MATRIX)
    programs = [
        edited.program for edited in map(state.apply_edit, operators.propose_simpler_operators(state)) if edited
    ]
    assert {"If", "Relu", "Neg"} in [{node.op for node in program.list_all_nodes()} for program in programs]


def test_large_branch_is_truncated():
    chain = " ".join(f"t{index + 1} = Floor(t{index})" for index in range(20))
    graph = f"""(float[2,2] t0) => (float[2,2] y) <bool c = {{1}}> {{
        a = If(c) <then_branch = t () => (float[2,2] t20) {{ {chain} }},
                   else_branch = e () => (float[2,2] s) {{ s = Neg(t0) }}>
        y = Relu(a)
    }}"""
    state = create_state(graph, t0=NEGATIVE_MATRIX)
    run_stage(state, nodes.propose_branch_truncations)
    assert len(state.current_program.nodes[0].attrs["then_branch"].nodes) == 1


def test_sizes_shrink():
    state = create_state("(float[3,40] x) => (float[3,40] y) { y = Relu(x) }", x=-np.ones((3, 40)))
    run_stage(state, tensors.propose_smaller_sizes)
    assert state.current_program.inputs["x"].shape == (2, 2)


def test_shared_scale_becomes_input():
    graph = "(float x) => (float y, uint8 q) { s = Abs(x) q = QuantizeLinear(x, s) n = Neg(s) y = Relu(n) }"
    state = create_state(graph, x=2)
    run_stage(state, tensors.propose_unshared_quantization_parameters)
    assert state.current_program.inputs[state.current_program.nodes[1].inputs[1]] == 2


def test_attribute_that_only_selects_wrong_element_is_removed_with_shuffled_inputs():
    graph = """(float[1,1,3] x) => (float[1,1,?] y)
        { t = Relu(x) y = MaxPool<kernel_shape=[2], strides=[2], dilations=[2]>(t) }"""
    state = create_state(graph, x=[[[1, 2, -9]]])
    run_stage(state, tensors.propose_normalizations_with_shuffled_inputs)
    assert state.current_program.nodes[1].attrs == {"kernel_shape": [2], "strides": [2]}


def test_coarse_reduction_needs_logarithmic_evaluation_count():
    chain = " ".join(f"x{index + 1} = {'Relu' if index == 70 else 'Neg'}(x{index})" for index in range(128))
    state = create_state(f"(float[1] x0) => (float[1] x128) {{ {chain} }}", x0=[-1])
    reduce_coarsely(state)
    assert list_node_operators(state.current_program) == ["Relu"]
    assert state.predicate.evaluation_count < 20


def test_complete_reduction():
    graph = """(double[3,5] data) => (double[5,3] result, double[3,5] other) <double offset = {10}>
        { shifted = Sub(data, offset) other = Exp(data) rectified = Relu(shifted) result = Transpose(rectified) }"""
    state = create_state(graph, opset=21, data=np.full((3, 5), 0.51))
    reduce_program(state)
    improve_readability(state)
    assert repr(state.current_program).splitlines() == [
        "opset 17",
        "input x: float32[2,2] {-9.5, -9.5, -9.5, -9.5}",
        "y = Relu(x)",
        "output y",
    ]
