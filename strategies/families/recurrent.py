"""Recurrent layers: LSTM, GRU and RNN with the nodes that exporters put around them, and Scan."""

from typing import Any

import numpy as np

from ...programs import dtypes
from ...programs.program import TensorType
from ..builder import Builder, Value
from ..family import family

GATE_COUNTS = {"LSTM": 4, "GRU": 3, "RNN": 1}
# For one direction: the default activations with one of them replaced.
OTHER_ACTIVATIONS = {"LSTM": ["HardSigmoid", "Tanh", "Tanh"], "GRU": ["Sigmoid", "Relu"], "RNN": ["Relu"]}
# Keeps the gates away from saturation.
RECURRENT_WEIGHT_RANGE = (-0.7, 0.7)


def _draw_attributes(builder: Builder, op: str, direction: str | None) -> dict[str, Any]:
    attributes: dict[str, Any] = {"direction": direction, "clip": builder.vary(None, 0.5)}
    attributes["activations"] = builder.vary(None, OTHER_ACTIVATIONS[op] * (2 if direction == "bidirectional" else 1))
    if op == "GRU":
        attributes["linear_before_reset"] = builder.pick((1, None))
    elif op == "LSTM":
        attributes["input_forget"] = builder.vary(None, 1)
    return attributes


def _add_gate_weight(builder: Builder, shape: list[int], gate_count: int) -> Value:
    """Add a weight with the gates along axis 1. PyTorch stores them in another order, and exports the reordering."""
    weight = builder.weight(shape, within=RECURRENT_WEIGHT_RANGE)
    if not builder.one_in(5):
        return weight
    gate_size = shape[1] // gate_count
    starts = builder.shuffled(range(0, shape[1], gate_size))
    gates = [builder.Slice(weight, starts=[start], ends=[start + gate_size], axes=[1]) for start in starts]
    return builder.Concat(*gates, axis=1)


def _add_initial_state(builder: Builder, x: Value, shape: list[int]) -> Value | None:
    """Add a state of `shape`, which is [directions, batch, hidden], or return None for the default of zeros."""
    form = builder.pick(("omitted", "zeros", "input", "zeros of computed shape", "constant"))
    if form == "zeros of computed shape":
        batch = builder.Gather(builder.Shape(x), [1])
        return builder.Expand(0.0, builder.Concat(shape[:1], batch, shape[2:], axis=0))
    if form == "input":
        return builder.input(shape)
    return None if form == "omitted" else builder.weight(shape, within=(0, 0) if form == "zeros" else None)


@family(name="recurrent", since=9, composes=False, weight=0.5)
def build_recurrent_layer(builder: Builder) -> list[Value]:
    """An LSTM, GRU or RNN in any direction, with optional bias, lengths and state, and any subset of its outputs."""
    op = builder.pick(tuple(GATE_COUNTS))
    direction = builder.pick((None, "bidirectional", "reverse"))
    direction_count = 2 if direction == "bidirectional" else 1
    length, batch, input_size, hidden = builder.sizes(4)
    if builder.one_in(2):
        x = builder.input([length, batch, input_size])
    else:
        x = builder.Transpose(builder.input([batch, length, input_size]), perm=[1, 0, 2])

    gate_count = GATE_COUNTS[op]
    weights = [
        _add_gate_weight(builder, [direction_count, gate_count * hidden, size], gate_count)
        for size in (input_size, hidden)
    ]
    bias_shape = [direction_count, 2 * gate_count * hidden]
    bias = builder.weight(bias_shape, within=builder.usually(None, (0, 0))) if builder.one_in(2) else None
    lengths = builder.usually(
        None, np.full(batch, length, np.int32), builder.draw_values([batch], "int32", (1, length))
    )
    state_count = 2 if op == "LSTM" else 1
    states = [_add_initial_state(builder, x, [direction_count, batch, hidden]) for _ in range(state_count)]
    peepholes = builder.weight([direction_count, 3 * hidden]) if op == "LSTM" and builder.one_in(6) else None
    attributes = _draw_attributes(builder, op, direction)
    sequence, *final_states = builder.ops(
        op, 1 + state_count, x, *weights, bias, lengths, *states, peepholes, hidden_size=hidden, **attributes
    )

    used_states = [state for state in final_states if builder.one_in(2)]
    if used_states and builder.one_in(3):
        builder.omit_outputs(sequence)
        return used_states
    if direction_count == 1:
        y = builder.Squeeze(sequence, axes=[1])
    else:
        y = builder.Reshape(builder.Transpose(sequence, perm=[0, 2, 1, 3]), [0, 0, -1])
    return [builder.Gather(y, -1) if builder.one_in(4) else y, *used_states]


@family("ConstantFolding", "CommonSubexpressionElimination", name="scan", since=11, composes=False, weight=0.4)
def build_scan(builder: Builder) -> list[Value]:
    """A Scan along any axis and in either direction, whose body has constant or repeated subexpressions."""
    length, size = builder.sizes(2)
    input_axis = builder.pick((0, 1, -1))
    x = builder.input([size, length] if input_axis else [length, size])
    outer_weight, outer_value = builder.weight([size]), -builder.input([size])

    def build_body(state: Value, element: Value) -> list[Value]:
        term = builder.pick((builder.Abs(outer_weight), -element + -element, builder.Identity(outer_value), element))
        next_state = builder.Tanh(builder.op(builder.pick(("Add", "Mul")), state, term))
        return [builder.usually(next_state, state), builder.pick((-next_state, next_state, element, outer_weight))]

    row_type = TensorType(dtypes.FLOAT32, (size,))
    initial_state = builder.input([size]) if builder.one_in(2) else builder.weight([size])
    attributes = {
        "body": builder.build_subgraph(build_body, row_type, row_type),
        "num_scan_inputs": 1,
        "scan_input_axes": [input_axis] if input_axis else None,
        "scan_input_directions": builder.usually(None, [1]),
        "scan_output_axes": builder.usually(None, [1], [-1]),
        "scan_output_directions": builder.usually(None, [1]),
    }
    final_state, stacked = builder.ops("Scan", 2, initial_state, x, **attributes)
    return builder.pick(([final_state, stacked], [final_state], [builder.Shape(stacked), final_state]))
