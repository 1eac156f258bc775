"""If, Loop, sequences and optionals."""

import numpy as np

from ...programs.program import TensorType
from ..builder import LOOP_CONDITION_TYPE, LOOP_COUNTER_TYPE, Builder, Value
from ..family import family
from ..layers.registry import add_random_layer, select_layers

TAKEN_BRANCH_LAYERS = select_layers("unary", "binary", "no-op", "clip")


def _draw_condition(builder: Builder, value: bool) -> Value:
    return builder.constant(value) if builder.one_in(2) else builder.fed(np.array(value))


def _build_untaken_result(builder: Builder, x: Value, error: str | None) -> Value:
    """Add the nodes of the branch that is not taken. With `error`, folding their constants fails."""
    match error:
        case "division by zero":
            two = builder.constant(2, "int32")
            return x + builder.op(builder.pick(("Div", "Mod")), two, two - two)
        case "index out of bounds":
            return x + builder.Gather(builder.weight([2]), builder.pick((5, -5)))
        case "invalid reshape":
            return x + builder.ReduceSum(builder.Reshape(builder.weight([2]), builder.Abs([3])), keepdims=0)
        case _:
            return builder.Abs(x) * builder.weight([])


@family("ConstantFolding", name="branches", since=11, weight=1.2)
def build_if(builder: Builder) -> Value:
    """An If on a constant or an input. It may have a nested If, an unused output, or an untaken branch that fails."""
    error = builder.pick((None, None, "division by zero", "index out of bounds", "invalid reshape"))
    if error == "division by zero":
        x = builder.input(builder.sizes(builder.pick((1, 2))), "int32")
    else:
        x = builder.draw_pattern_input(1, 2)
    condition = builder.pick((True, False))
    is_nested = builder.one_in(4)
    output_count = 2 if builder.one_in(3) else 1

    def build_taken_branch() -> list[Value]:
        y = x
        if is_nested:
            y = builder.If(
                _draw_condition(builder, True),
                then_branch=builder.build_subgraph(lambda: [-x]),
                else_branch=builder.build_subgraph(lambda: [builder.Abs(x)]),
            )
        result = -y if error or is_nested else add_random_layer(builder, x, TAKEN_BRANCH_LAYERS)
        return [result] if output_count == 1 else [result, builder.Abs(y)]

    def build_untaken_branch() -> list[Value]:
        result = _build_untaken_result(builder, x, error)
        return [result] if output_count == 1 else [result, -x]

    taken = builder.build_subgraph(build_taken_branch)
    untaken = builder.build_subgraph(build_untaken_branch)
    then_branch, else_branch = (taken, untaken) if condition else (untaken, taken)
    outputs = builder.ops(
        "If", output_count, _draw_condition(builder, condition), then_branch=then_branch, else_branch=else_branch
    )
    y = builder.pick(outputs)
    return builder.declare_rank(-y if builder.one_in(2) else y, x.rank)


@family(name="loop", since=11, weight=0.4)
def build_loop(builder: Builder) -> list[Value]:
    """A Loop with a loop-carried value and a scan output."""
    x = builder.draw_pattern_input(1, 2)
    state_type = TensorType(x.dtype, x.shape)
    step = builder.weight([])
    counter_limit = builder.usually(None, 1)

    def build_body(counter: Value, condition: Value, state: Value) -> list[Value]:
        next_state = builder.op(builder.pick(("Add", "Mul")), state, builder.pick((step, x)))
        if builder.one_in(2):
            next_state = next_state + builder.cast(counter, state_type.dtype)
        next_condition = condition if counter_limit is None else builder.Less(counter, counter_limit)
        return [next_condition, next_state, -state]

    trip_count = builder.pick((2, 1, 3, 0))
    initial_condition = builder.usually(True, False)
    body = builder.build_subgraph(build_body, LOOP_COUNTER_TYPE, LOOP_CONDITION_TYPE, state_type)
    final_state, scan_output = builder.ops("Loop", 2, trip_count, initial_condition, x, body=body)
    builder.declare_rank(final_state, x.rank)
    return [final_state, scan_output] if builder.one_in(2) else [final_state]


@family(name="containers", since=15, weight=0.4)
def build_container_access(builder: Builder) -> Value:
    """A tensor that is stored in a sequence or an optional, and read back."""
    x = builder.draw_pattern_input(2, 1, 3)
    form = builder.pick(("at", "length", "concat", "split", "get element", "has element"))
    if form == "get element":
        return -builder.OptionalGetElement(builder.Optional(x))
    if form == "has element":
        return builder.Not(builder.OptionalHasElement(builder.Optional(x)))
    axis = builder.axis(x.rank)
    if form == "split":
        sequence = builder.SplitToSequence(x, builder.pick((None, 1, 2)), axis=axis, keepdims=builder.pick((None, 0)))
        return -builder.SequenceAt(sequence, builder.pick((0, -1)))
    sequence = builder.SequenceConstruct(x, builder.Abs(x))
    if form == "concat":
        return builder.ConcatFromSequence(sequence, axis=axis, new_axis=builder.pick((None, 1)))
    if form == "at":
        return -builder.SequenceAt(sequence, builder.pick((0, 1, -1, -2)))
    return -builder.SequenceLength(sequence)
