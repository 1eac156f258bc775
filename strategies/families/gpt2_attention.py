"""GPT-2's causal attention as the TorchScript exporter writes it, with an optional mask and key-value cache."""

import math
from dataclasses import dataclass

import numpy as np

from ..attributes import INT64_MAX
from ..builder import Builder, Value
from ..family import family
from .attention_blocks import (
    ATTRIBUTE_AXES_OPSETS,
    DEFAULT_MASK_PENALTY,
    PROJECTION_RANGE,
    SWAP_LAST_TWO_OF_FOUR,
    SWAP_LENGTH_AND_HEADS,
    TO_TRANSPOSED_KEY,
    AttentionSizes,
    add_dimension_vector,
    add_mask_penalty,
    add_sequence_input,
    draw_attention_sizes,
)
from .normalization import add_decomposed_layer_norm


@dataclass(frozen=True)
class KeysAndValues:
    transposed_key: Value
    value: Value
    # The cache for the next step: keys and values stacked on a new first axis.
    present: Value | None = None


def _add_shapes(builder: Builder, x: Value, count: int, *, is_shared: bool) -> list[Value]:
    """Return `count` references to the shape of `x`: one Shape node if `is_shared`, or else one each."""
    if is_shared:
        return [builder.Shape(x)] * count
    return [builder.Shape(x) for _ in range(count)]


def _add_size_from_end(builder: Builder, shape: Value, axis: int) -> Value:
    end = INT64_MAX if axis == -1 else axis + 1
    return builder.Squeeze(builder.Slice(shape, starts=[axis], ends=[end], axes=[0]), axes=[0])


def _add_dense(builder: Builder, x: Value, input_size: int, output_size: int, *, is_shared: bool) -> Value:
    """Add a Gemm between Reshapes that flatten and restore the batch, with computed targets."""
    shapes = _add_shapes(builder, x, 3, is_shared=is_shared)
    batch, length = (add_dimension_vector(builder, shapes[axis], axis) for axis in (0, 1))
    row_size = builder.Unsqueeze(_add_size_from_end(builder, shapes[2], -1), axes=[0])
    rows = builder.Reshape(x, builder.Concat([-1], row_size, axis=0))
    weight = builder.weight([input_size, output_size], within=PROJECTION_RANGE)
    scales = builder.vary({}, {"alpha": 0.5}, {"beta": 2.0})
    y = builder.Gemm(rows, weight, builder.weight([output_size]), **scales)
    return builder.Reshape(y, builder.Concat(batch, length, [output_size], axis=0))


def _add_causal_fill(builder: Builder, scores: Value, key_length: int, *, is_shared: bool) -> Value:
    """Replace the scores of later positions by a constant. The condition is a slice of a stored triangle."""
    shapes = _add_shapes(builder, scores, 2, is_shared=is_shared)
    key_count = _add_size_from_end(builder, shapes[0], -1)
    first_row = builder.Unsqueeze(key_count - _add_size_from_end(builder, shapes[1], -2), axes=[0])
    row_end = builder.Unsqueeze(key_count, axes=[0])
    column_end = row_end if is_shared else builder.Unsqueeze(key_count, axes=[0])

    max_length = key_length + builder.pick((0, 2))
    ones = np.ones((1, 1, max_length, max_length), builder.pick(("uint8", "float32")))
    triangle = builder.usually(np.tril(ones), ones, ones, np.triu(ones))
    rows = builder.Slice(triangle, first_row, row_end, [2], [1])
    condition = builder.cast(builder.Slice(rows, [0], column_end, [3], [1]), bool)
    return builder.Where(condition, scores, builder.usually(DEFAULT_MASK_PENALTY, -1e9, -5.0, 0.0))


def _add_cache(builder: Builder, key: Value, value: Value, sizes: AttentionSizes, past_length: int) -> KeysAndValues:
    """Append `key` and `value`, each [batch, length, heads, head size], to the keys and values of earlier steps."""
    past = builder.input([2, sizes.batch, sizes.head_count, past_length, sizes.head_size])
    builder.declare_dims(past, 2, "batch", sizes.head_count, "past_length", sizes.head_size)
    # A batch of 2 can take the role of the axis that separates keys from values.
    gather_axis = builder.vary(0, 1) if sizes.batch == 2 else 0
    past_key, past_value = (builder.Gather(past, index, axis=gather_axis) for index in (0, 1))

    value = builder.Concat(past_value, builder.Transpose(value, perm=SWAP_LENGTH_AND_HEADS), axis=-2)
    if builder.one_in(2):
        present_key = builder.Concat(past_key, builder.Transpose(key, perm=SWAP_LENGTH_AND_HEADS), axis=-2)
        transposed_key = builder.Transpose(present_key, perm=SWAP_LAST_TWO_OF_FOUR)
    else:
        past_key = builder.Transpose(past_key, perm=SWAP_LAST_TWO_OF_FOUR)
        transposed_key = builder.Concat(past_key, builder.Transpose(key, perm=TO_TRANSPOSED_KEY), axis=-1)
        present_key = builder.Transpose(transposed_key, perm=SWAP_LAST_TWO_OF_FOUR)
    parts = [builder.Unsqueeze(part, axes=[0]) for part in (present_key, value)]
    present = builder.Concat(*parts, axis=builder.vary(0, 1, 3))
    return KeysAndValues(transposed_key, value, builder.declare_rank(present, 5))


@family("AttentionFusion", name="gpt2-attention", since=11, opsets=ATTRIBUTE_AXES_OPSETS, composes=False, weight=0.6)
def build_gpt2_attention(builder: Builder) -> list[Value]:
    """GPT-2's attention block, with or without a padding mask and a key-value cache."""
    sizes = draw_attention_sizes(builder)
    hidden, is_shared = sizes.hidden, builder.pick((True, False))
    residual = add_sequence_input(builder, sizes) + builder.weight([hidden])
    normalized = add_decomposed_layer_norm(builder, residual, hidden)
    packed = _add_dense(builder, normalized, hidden, 3 * hidden, is_shared=is_shared)

    # The head size is inferred, so the query and the key may be narrower than the value.
    key_size = builder.vary(hidden, hidden - sizes.head_count)
    value_size = 3 * hidden - 2 * key_size
    parts = builder.ops("Split", 3, packed, axis=2, split=[key_size, key_size, value_size])
    query, key, value = (builder.Reshape(part, [0, 0, sizes.head_count, -1]) for part in parts)
    past_length = builder.pick((0, 2, 0, 1)) if key_size == hidden else 0
    if past_length:
        cache = _add_cache(builder, key, value, sizes, past_length)
    else:
        cache = KeysAndValues(
            builder.Transpose(key, perm=TO_TRANSPOSED_KEY), builder.Transpose(value, perm=SWAP_LENGTH_AND_HEADS)
        )

    divisor = math.sqrt(sizes.head_size) * builder.vary(1, 2, 0.5)
    scores = builder.Transpose(query, perm=SWAP_LENGTH_AND_HEADS) @ cache.transposed_key / divisor
    key_length = past_length + sizes.length
    scores = _add_causal_fill(builder, scores, key_length, is_shared=is_shared)
    if builder.one_in(2):
        scores = scores + add_mask_penalty(builder, sizes.batch, key_length)
    weights = builder.Softmax(scores, axis=builder.vary(3, -1, 2, None))
    context = builder.Reshape(builder.Transpose(weights @ cache.value, perm=SWAP_LENGTH_AND_HEADS), [0, 0, -1])
    y = builder.declare_rank(residual + _add_dense(builder, context, value_size, hidden, is_shared=is_shared), 3)
    return [y, cache.present] if cache.present else [y]
