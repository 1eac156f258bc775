"""Recipes for sequences, optionals, and the operators that have a subgraph."""

from ....programs import dtypes
from ....programs.program import TensorType
from ...builder import LOOP_CONDITION_TYPE, LOOP_COUNTER_TYPE, Builder
from ..call import Call, Tensor, draw_optional, draw_shape, register_recipe

# Scan had a batch axis and a `sequence_lens` input before this opset.
UNBATCHED_SCAN_OPSET = 9


@register_recipe("SequenceAt", "SequenceErase", "SequenceInsert", "SequenceLength", "ConcatFromSequence")
def draw_sequence_call(builder: Builder, op: str) -> Call:
    element, length = Tensor(draw_shape(builder), dtype=builder.usually("float32", "int64")), builder.pick((2, 3))
    position = builder.integer(-length, length - 1)
    optional_position = position if op == "SequenceAt" else draw_optional(builder, position)
    return Call((element,) * length, tensor=element, position=optional_position)


@register_recipe("SplitToSequence")
def draw_split_to_sequence(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    axis = builder.axis(len(shape))
    # The sizes are one number for all parts, or a list.
    return Call(Tensor(shape), builder.pick((None, 1, 2, [1, shape[axis] - 1])), axis=axis)


@register_recipe("Optional", "OptionalHasElement")
def draw_optional_call(builder: Builder, op: str) -> Call:
    return Call(Tensor(draw_shape(builder)))


@register_recipe("If")
def draw_if(builder: Builder, op: str) -> Call:
    x = builder.input(draw_shape(builder))
    then_branch, else_branch = builder.build_subgraph(lambda: [-x]), builder.build_subgraph(lambda: [x * x])
    return Call(Tensor(builder.usually([], [1])), then_branch=then_branch, else_branch=else_branch)


@register_recipe("Loop")
def draw_loop(builder: Builder, op: str) -> Call:
    """Draw a loop with one state and one scan output. Either the trip count or the condition ends it."""
    shape = draw_shape(builder)
    iteration_count, trip_count = builder.pick((2, 1, 3)), builder.usually(2, 5, None)
    body = builder.build_subgraph(
        lambda counter, _, state: [builder.Less(counter, iteration_count - 1), state * 0.5, -state],
        *(LOOP_COUNTER_TYPE, LOOP_CONDITION_TYPE, TensorType(dtypes.FLOAT32, tuple(shape))),
    )
    state = Tensor(shape, dtype=dtypes.FLOAT32)
    return Call(trip_count, True, state, output_count=2, body=body)


@register_recipe("Scan")
def draw_scan(builder: Builder, op: str) -> Call:
    """Draw a scan with one state, one scan input and one scan output."""
    builder.require(builder.opset >= UNBATCHED_SCAN_OPSET, "unsupported")
    shape = draw_shape(builder, (2, 3))
    input_axis, output_axis = builder.axis(len(shape)), builder.axis(len(shape))
    state_shape = list(shape)
    del state_shape[input_axis]
    state_type = TensorType(dtypes.FLOAT32, tuple(state_shape))
    return Call(
        Tensor(state_shape, dtype=dtypes.FLOAT32),
        Tensor(shape, dtype=dtypes.FLOAT32),
        output_count=2,
        body=builder.build_subgraph(lambda state, x: [state + x, state * x], state_type, state_type),
        num_scan_inputs=1,
        scan_input_axes=[input_axis],
        scan_output_axes=[output_axis],
        scan_input_directions=[builder.integer(0, 1)],
        scan_output_directions=[builder.integer(0, 1)],
    )


@register_recipe("SequenceMap")
def draw_sequence_map(builder: Builder, op: str) -> Call:
    shape = draw_shape(builder)
    element, element_type = Tensor(shape, dtype=dtypes.FLOAT32), TensorType(dtypes.FLOAT32, tuple(shape))
    body = builder.build_subgraph(lambda x, y: [x - y], element_type, element_type)
    return Call((element, element), builder.pick((element, (element, element))), body=body)
