"""Nodes with several outputs: subgraphs that repeat a value, and duplicates that use different outputs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...programs.program import Subgraph, TensorType
from ..builder import LOOP_CONDITION_TYPE, LOOP_COUNTER_TYPE, Builder, Value
from ..family import family

# An operator with optional outputs: its name, its output count, its operands and its attributes.
NodeSpec = tuple[str, int, list[Any], dict[str, Any]]


def _build_branch(builder: Builder, x: Value, output_count: int) -> Subgraph:
    """Build a branch whose outputs are computed, repeated, copied from outside, or its own initializers."""

    def build_outputs() -> list[Value]:
        outputs = [builder.op(builder.pick(("Neg", "Abs", "Identity")), x)]
        while len(outputs) < output_count:
            form = builder.pick(("repeated", "equal", "dependent", "outer", "constant"))
            options = {
                "repeated": lambda: builder.pick(outputs),
                "equal": lambda: -x,
                "dependent": lambda: builder.Relu(outputs[-1]),
                "outer": lambda: x,
                "constant": lambda: builder.Constant(value=builder.draw_values(x.shape)),
            }
            outputs.append(options[form]())
        return builder.shuffled(outputs)

    branch = builder.build_subgraph(build_outputs)
    if builder.one_in(2):
        branch.weights = {node.outputs[0]: node.attrs["value"] for node in branch.nodes if node.op == "Constant"}
        branch.nodes = [node for node in branch.nodes if node.op != "Constant"]
    return branch


@family("ConstantFolding", name="branch-outputs", since=11, weight=0.7)
def build_branch_outputs(builder: Builder) -> list[Value]:
    """An If with several outputs, whose branches return one value twice, an outer value or an initializer."""
    x = builder.draw_pattern_input(1, 2)
    output_count = builder.usually(2, 3)
    branches = {key: _build_branch(builder, x, output_count) for key in ("then_branch", "else_branch")}
    condition_value = np.array(builder.pick((True, False)))
    condition = builder.fed(condition_value) if builder.one_in(4) else builder.constant(condition_value)
    outputs = builder.ops("If", output_count, condition, **branches)
    # Where a branch returns a value twice, onnxruntime's If kernel writes only the later output.
    used_outputs = [
        output
        for index, output in enumerate(outputs)
        if all(branch.outputs[index] not in branch.outputs[index + 1 :] for branch in branches.values())
    ]
    return [builder.declare_rank(-output if builder.one_in(2) else output, x.rank) for output in used_outputs]


@family(name="counted-loop", since=11, weight=0.5)
def build_counted_loop(builder: Builder) -> list[Value]:
    """A Loop that a pass can unroll, with two loop-carried values that it updates, keeps, swaps or repeats."""
    x = builder.draw_pattern_input(1, 2)
    state_type = TensorType(x.dtype, x.shape)
    stop_form = builder.pick(("condition unchanged", "constant", "counter"))

    def build_body(counter: Value, condition: Value, first: Value, second: Value) -> list[Value]:
        updated = first + builder.pick((second, builder.cast(counter, state_type.dtype), builder.weight([]), x))
        states = builder.pick(([updated, second], [second, updated], [second, first], [updated, updated], [updated, x]))
        if stop_form == "counter":
            return [builder.Less(counter, builder.pick((1, 0, 5))), *states]
        return [builder.constant(builder.usually(True, False)) if stop_form == "constant" else condition, *states]

    body = builder.build_subgraph(build_body, LOOP_COUNTER_TYPE, LOOP_CONDITION_TYPE, state_type, state_type)
    trip_count, initial_condition = builder.pick((2, 3, 1, 0, -1)), builder.usually(True, False)
    outputs = builder.ops("Loop", 2, trip_count, initial_condition, x, builder.weight(x.shape), body=body)
    return [builder.declare_rank(-output if builder.one_in(2) else output, x.rank) for output in outputs]


def _draw_recurrent_spec(builder: Builder, x: Value) -> NodeSpec:
    weights = [builder.weight([1, 8, size]) for size in (x.shape[2], 2)]
    return "LSTM", 3, [x, *weights], {"hidden_size": 2}


# For each operator, the opset from which it is drawn and a function that draws its operands.
OPTIONAL_OUTPUT_OPERATORS: tuple[tuple[int, Callable[[Builder, Value], NodeSpec]], ...] = (
    (8, lambda builder, x: ("MaxPool", 2, [x], {"kernel_shape": [min(2, x.shape[2])]})),
    (12, lambda builder, x: ("Dropout", 2, [x], {})),
    (11, lambda builder, x: ("Unique", 4, [builder.Round(x)], {})),
    (17, lambda builder, x: ("LayerNormalization", 3, [x, builder.weight(x.shape[-1:])], {})),
    (7, _draw_recurrent_spec),
)


@family("CommonSubexpressionElimination", "ConstantFolding", name="optional-outputs", since=11, weight=0.6)
def build_optional_outputs(builder: Builder) -> list[Value]:
    """Two equal nodes that name different optional outputs, on an input or on a constant."""
    x = builder.weight(builder.sizes(3)) if builder.one_in(4) else builder.draw_pattern_input(3)
    draw_spec = builder.pick([draw for since, draw in OPTIONAL_OUTPUT_OPERATORS if since <= builder.opset])
    op, max_output_count, operands, attributes = draw_spec(builder, x)
    # Every output of LSTM is optional. The other operators require their first.
    first_optional_index = 0 if op == "LSTM" else 1
    results = []
    for _ in range(2):
        outputs = builder.ops(op, builder.integer(1, max_output_count), *operands, **attributes)
        omitted = [output for output in outputs[first_optional_index:-1] if builder.one_in(2)]
        builder.omit_outputs(*omitted)
        results += [output for output in outputs if output not in omitted]
    offset = builder.input([])
    return [builder.cast(result, builder.float_dtype) + offset for result in results]
