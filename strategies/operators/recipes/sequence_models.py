"""Recipes for recurrent layers and attention."""

from ....programs import dtypes
from ...builder import Builder
from ..call import Call, Tensor, draw_enumeration_value, draw_flag, draw_optional, has_option, register_recipe

GATE_COUNTS = {"RNN": 1, "GRU": 3, "LSTM": 4}
# Larger weights saturate the gates, and make a recurrence magnify rounding errors.
RECURRENT_WEIGHT_RANGE = (-0.5, 0.5)


@register_recipe(*GATE_COUNTS)
def draw_recurrent_layer(builder: Builder, op: str) -> Call:
    step_count, batch_size, input_size, hidden_size = builder.sizes(4)
    direction = draw_enumeration_value(builder, op, "direction")
    direction_count, gate_size = 2 if direction == "bidirectional" else 1, GATE_COUNTS[op] * hidden_size
    data_shape, state_shape = [step_count, batch_size, input_size], [direction_count, batch_size, hidden_size]
    layout = draw_flag(builder, op, "layout") if builder.one_in(4) else 0
    if layout:
        data_shape[:2], state_shape[:2] = (batch_size, step_count), (batch_size, direction_count)
    return Call(
        Tensor(data_shape),
        Tensor([direction_count, gate_size, input_size], RECURRENT_WEIGHT_RANGE),
        Tensor([direction_count, gate_size, hidden_size], RECURRENT_WEIGHT_RANGE),
        B=draw_optional(builder, Tensor([direction_count, 2 * gate_size], RECURRENT_WEIGHT_RANGE)),
        sequence_lens=draw_optional(builder, Tensor([batch_size], (1, step_count))),
        initial_h=draw_optional(builder, Tensor(state_shape)),
        initial_c=draw_optional(builder, Tensor(state_shape)),
        P=draw_optional(builder, Tensor([direction_count, 3 * hidden_size], RECURRENT_WEIGHT_RANGE)),
        hidden_size=hidden_size,
        direction=direction,
        layout=layout,
    )


@register_recipe("Attention")
def draw_attention(builder: Builder, op: str) -> Call:
    """Draw 4D operands, or 3D ones with the heads packed into the last axis, with or without a cache."""
    batch_size, query_length, key_length, head_size = builder.sizes(4)
    key_head_count = builder.pick((2, 1))
    query_head_count = key_head_count * builder.pick((1, 2))
    is_packed, past_length = builder.one_in(2), builder.pick((0, 0, 2))

    def create_operand(head_count: int, length: int) -> Tensor:
        packed_shape = [batch_size, length, head_count * head_size]
        return Tensor(packed_shape if is_packed else [batch_size, head_count, length, head_size])

    key = create_operand(key_head_count, key_length)
    cache = Tensor([batch_size, key_head_count, past_length, head_size]) if past_length else None
    mask = draw_optional(builder, Tensor([query_length, past_length + key_length]))
    return Call(
        *(create_operand(query_head_count, query_length), key, key, mask, cache, cache),
        output_count=3 if cache else 1,
        q_num_heads=query_head_count if is_packed else None,
        kv_num_heads=key_head_count if is_packed else None,
    )


@register_recipe("RotaryEmbedding")
def draw_rotary_embedding(builder: Builder, op: str) -> Call:
    batch_size, head_count, length = builder.sizes(3)
    head_size, rotated_size = 4, builder.pick((None, 2))
    is_packed = builder.one_in(2)
    data_shape = (
        [batch_size, length, head_count * head_size] if is_packed else [batch_size, head_count, length, head_size]
    )
    position_ids = draw_optional(builder, Tensor([batch_size, length], (0, length)))
    table = Tensor([*([length + 1] if position_ids else [batch_size, length]), (rotated_size or head_size) // 2])
    num_heads = head_count if is_packed else None
    return Call(Tensor(data_shape), table, table, position_ids, num_heads=num_heads, rotary_embedding_dim=rotated_size)


@register_recipe("LinearAttention")
def draw_linear_attention(builder: Builder, op: str) -> Call:
    batch_size, length, head_count, head_size = builder.sizes(4)
    update_rule = draw_enumeration_value(builder, op, "update_rule") or ""
    data = Tensor([batch_size, length, head_count * head_size], RECURRENT_WEIGHT_RANGE, dtypes.FLOAT32)
    return Call(
        *(data, data, data, draw_optional(builder, Tensor([batch_size, head_count, head_size, head_size]))),
        Tensor([batch_size, length, head_count], (-1, 0)) if "gated" in update_rule else None,
        Tensor([batch_size, length, head_count], (0, 1)) if "delta" in update_rule else None,
        output_count=2,
        update_rule=update_rule,
        q_num_heads=head_count,
        kv_num_heads=head_count,
    )


@register_recipe("CausalConvWithState")
def draw_causal_convolution(builder: Builder, op: str) -> Call:
    batch_size, channel_count, length = builder.sizes(3)
    kernel_size = builder.pick((2, 3))
    dilation = builder.pick((1, 2)) if has_option(builder, op, "dilation") else 1
    return Call(
        Tensor([batch_size, channel_count, length]),
        Tensor([channel_count, 1, kernel_size]),
        draw_optional(builder, Tensor([channel_count])),
        draw_optional(builder, Tensor([batch_size, channel_count, dilation * (kernel_size - 1)])),
        output_count=2,
        dilation=dilation,
    )
