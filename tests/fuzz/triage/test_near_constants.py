import numpy as np
from support.triage import create_state

from fusefuzz.triage.pipeline import triage_failure


def replace_div_with_mul(model):
    for node in (node for node in model.graph.node if node.op_type == "Div"):
        node.op_type = "Mul"
    return model


def compute_signature(divisor):
    graph = f"(float[2] x) => (float[2] y) <float w = {{{divisor}}}> {{ y = Div(x, w) }}"
    state = create_state(graph, replace_div_with_mul, x=np.float32([1, 2]))
    return triage_failure(state.evaluator, state.compiled, state.failure).signature


def test_finding_without_conditions_does_not_cover_near_constant():
    """A pass that is always wrong may also match a constant too loosely."""
    exact, near, other = map(compute_signature, (2.0, 2.02, 2.5))
    assert not exact.is_specific
    assert exact.covers(other)
    assert not exact.covers(near)
    assert near.covers(near)
    assert near.list_parts() != exact.list_parts()
