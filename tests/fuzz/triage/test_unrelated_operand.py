import numpy as np
from support.triage import create_state

from fusefuzz.triage.pipeline import triage_failure


def fuse_any_gate(model):
    """Rewrite x * Sigmoid(y) as x * Sigmoid(x), with the operands of Mul swapped so that it always fires."""
    if [node.op_type for node in model.graph.node] == ["Sigmoid", "Mul"]:
        sigmoid, mul = model.graph.node
        sigmoid.input[0] = mul.input[0]
        mul.input.reverse()
    return model


def test_gate_of_another_tensor_is_condition():
    graph = "(float[2,2] x) => (float[2,2] y) <float[2,2] w = {-1, -2, 3, 4}> { t = Sigmoid(w) y = Mul(x, t) }"
    state = create_state(graph, fuse_any_gate, x=np.float32([[1, 2], [-3, -1]]))
    signature = triage_failure(state.evaluator, state.compiled, state.failure).signature
    assert "an operand is not the pattern's input" in [condition.text for condition in signature.conditions]
