import numpy as np
from support.triage import create_state

from fusefuzz.triage.pipeline import triage_failure
from fusefuzz.triage.signature import create_profile


def remove_widening_nodes(model):
    for node in (node for node in model.graph.node if node.op_type in ("Mul", "Expand")):
        node.op_type = "Identity"
        del node.input[1:]
    model.graph.output[0].type.tensor_type.ClearField("shape")
    return model


def create_widening_state(factor_type, output_type):
    graph = f"(float[1,2] x) => ({output_type} y) <{factor_type} w = {{1, 1}}> {{ y = Mul(x, w) }}"
    return create_state(graph, remove_widening_nodes, x=np.ones((1, 2)))


def test_added_axis_and_enlarged_axis_are_different_conditions():
    """A pass guards against the two with separate checks."""
    states = create_widening_state("float[1,1,2]", "float[1,1,2]"), create_widening_state("float[2,1]", "float[2,2]")
    added, enlarged = (triage_failure(state.evaluator, state.compiled, state.failure).signature for state in states)
    assert added.fits(create_profile(states[0].compiled, states[0].failure))
    assert not added.covers(enlarged) and not enlarged.covers(added)
    assert not added.fits(create_profile(states[1].compiled, states[1].failure))


def test_axis_that_expand_adds_is_condition():
    graph = "(float[2,1] x) => (float[3,2,1] y) <int64[3] w = {3, 2, 1}> { y = Expand(x, w) }"
    state = create_state(graph, remove_widening_nodes, x=np.ones((2, 1)))
    signature = triage_failure(state.evaluator, state.compiled, state.failure).signature
    assert [condition.text for condition in signature.conditions] == ["an operand widens the result"]
