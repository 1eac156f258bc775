"""The reducer keeps the names that a failure needs, and removes the others."""

import pytest
from support import parse_program
from support.faulty_passes import wrong_value
from support.stubs import apply_passes, create_stub_evaluator

from fusefuzz.programs.build import compile_program
from fusefuzz.triage.pipeline import triage_failure

GRAPH = """(float[2] x, bool condition) => (float[2] y, float[2] z) <float[2] bias = {5, 6}> {
    shifted = Sub(x, bias)
    y = Relu(shifted)
    z = If(condition) <
        then_branch = then_graph () => (float[2] a) <float[2] bias = {3, 4}> { a = Mul(x, bias) },
        else_branch = else_graph () => (float[2] b) { b = Exp(x) }
    >
}"""


def has_node_name(model):
    return any(node.name for node in model.graph.node)


def has_shadowed_name(model):
    graph = model.graph
    outer_names = {value.name for value in (*graph.input, *graph.initializer)}
    subgraphs = [attribute.g for node in graph.node for attribute in node.attribute]
    return any(tensor.name in outer_names for subgraph in subgraphs for tensor in subgraph.initializer)


@pytest.mark.parametrize("is_triggered", [has_node_name, has_shadowed_name])
def test_only_the_names_that_trigger_the_failure_survive_reduction(is_triggered):
    program = parse_program(GRAPH, x=[-1, -2], condition=True)
    program.nodes[1].name = "activation"
    compiled = compile_program(program)
    assert has_node_name(compiled.model) and has_shadowed_name(compiled.model)
    run_fused = apply_passes(faulty=lambda model: wrong_value(model) if is_triggered(model) else model)
    evaluator = create_stub_evaluator(run_fused, passes=["faulty"])

    result = triage_failure(evaluator, compiled, evaluator.evaluate_program(compiled))

    assert result.is_reduced and result.signature.conditions
    assert [check for check in (has_node_name, has_shadowed_name) if check(result.compiled.model)] == [is_triggered]
