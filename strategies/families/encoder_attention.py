"""Encoder self-attention as the exports of BERT, DistilBERT and MobileCLIP write it."""

import math

from ..builder import Builder, Value
from ..family import family
from ..layers.indexing import split_evenly
from .attention_blocks import (
    ATTRIBUTE_AXES_OPSETS,
    PROJECTION_RANGE,
    QKV_PERMUTATIONS,
    SWAP_LENGTH_AND_HEADS,
    TO_TRANSPOSED_KEY,
    AttentionSizes,
    add_dimension_vector,
    add_mask_penalty,
    add_projection,
    add_sequence_input,
    draw_attention_sizes,
    draw_mask_values,
)
from .normalization import add_decomposed_layer_norm

# Moves the axis that selects query, key or value to the front, and the heads before the length.
TO_PACKED_HEADS = (2, 0, 3, 1, 4)


def _add_heads(builder: Builder, x: Value, sizes: AttentionSizes, length: int) -> list[Value]:
    """Project `x` to the query, the transposed key and the value. `length` is 0 or -1 in the Reshape target."""
    heads = []
    for perm in QKV_PERMUTATIONS:
        projected = add_projection(builder, x, sizes.hidden, sizes.hidden)
        split = builder.Reshape(projected, [0, length, sizes.head_count, sizes.head_size])
        heads.append(builder.Transpose(split, perm=perm))
    return heads


@family("AttentionFusion", name="attention-stack", since=11, opsets=ATTRIBUTE_AXES_OPSETS, composes=False, weight=0.3)
def build_attention_stack(builder: Builder) -> Value:
    """One or two BERT layers that share a mask, with a skip connection around each."""
    sizes = draw_attention_sizes(builder)
    x = add_sequence_input(builder, sizes)
    penalty = add_mask_penalty(builder, sizes.batch, sizes.length)
    for _ in range(builder.pick((2, 1))):
        normalized = add_decomposed_layer_norm(builder, x, sizes.hidden)
        query, key, value = _add_heads(builder, normalized, sizes, builder.usually(0, -1))
        scores = query @ key / math.sqrt(sizes.head_size) + penalty
        context = builder.Transpose(builder.Softmax(scores, axis=3) @ value, perm=SWAP_LENGTH_AND_HEADS)
        merged = builder.Reshape(context, [0, 0, builder.usually(sizes.hidden, -1)])
        x = add_projection(builder, merged, sizes.hidden, sizes.hidden) + normalized
    return builder.declare_rank(x, 3)


@family("AttentionFusion", name="distilbert-attention", since=11, opsets=(11, 12, 13) * 30, composes=False, weight=0.5)
def build_distilbert_attention(builder: Builder) -> Value:
    """DistilBERT's attention: the query is scaled, and Where fills the masked scores with minus infinity."""
    sizes = draw_attention_sizes(builder)
    normalized = add_decomposed_layer_norm(builder, add_sequence_input(builder, sizes), sizes.hidden)
    shape = builder.Shape(normalized)
    batch = add_dimension_vector(builder, shape, 0)
    length = add_dimension_vector(builder, builder.pick((shape, builder.Shape(normalized))), 1)

    query, key, value = _add_heads(builder, normalized, sizes, builder.pick((-1, 0)))
    scores = query / math.sqrt(sizes.head_size) @ key
    # The Reshape accepts a mask of any shape that has the right element count.
    mask_shape = builder.vary((sizes.batch, sizes.length), (sizes.length, sizes.batch), (1, -1), (-1,))
    mask_values = draw_mask_values(builder, sizes.batch, sizes.length).reshape(mask_shape) * builder.vary(1, 0.5)
    mask = builder.fed(mask_values.astype(builder.float_dtype))
    builder.declare_dims(mask, *[None] * len(mask_shape))
    is_masked = builder.Reshape(builder.Equal(mask, 0.0), builder.Concat(batch, [1], [1], length, axis=0))
    filled = builder.Where(
        builder.Expand(is_masked, builder.Shape(scores)), builder.vary(-math.inf, -1e4, -5.0), scores
    )

    context = builder.Transpose(builder.Softmax(filled, axis=3) @ value, perm=SWAP_LENGTH_AND_HEADS)
    merged = builder.Reshape(context, builder.Concat(batch, [-1], [sizes.hidden], axis=0))
    return builder.declare_rank(add_projection(builder, merged, sizes.hidden, sizes.hidden) + normalized, 3)


def _add_mobileclip_projection(builder: Builder, context: Value, sizes: AttentionSizes) -> Value:
    """Merge the heads of `context` and project it: by MatMul and Add, by Gemm, or by Gemm between Reshapes."""
    batch, length, hidden = sizes.input_shape
    form = builder.pick(("matmul", "gemm", "reshaped gemm"))
    if form == "gemm":
        merged = builder.Reshape(context, [builder.pick((batch * length, -1)), hidden])
    else:
        other_targets = ([length, batch, hidden], [batch * length, hidden], [1, batch, length, hidden])
        merged = builder.Reshape(context, builder.usually([batch, length, hidden], [0, -1, hidden], *other_targets))
    if form == "matmul":
        return add_projection(builder, merged, hidden, hidden)
    rows = merged if form == "gemm" else builder.Reshape(merged, builder.usually([-1, hidden], [batch * length, -1]))
    y = builder.Gemm(rows, builder.weight([hidden, hidden], within=PROJECTION_RANGE), builder.weight([hidden]))
    return y if form == "gemm" else builder.Reshape(y, [batch, length, hidden])


@family("AttentionFusion", name="mobileclip-attention", since=13, composes=False, weight=0.8)
def build_mobileclip_attention(builder: Builder) -> Value:
    """MobileCLIP's attention over the pixels of an image, with one projection for query, key and value."""
    sizes = draw_attention_sizes(builder)
    batch, length, hidden = sizes.input_shape
    image = builder.input([batch, hidden, length, 1])
    if builder.one_in(6):
        builder.declare_dims(image, "batch", hidden, length, 1)
    tokens = builder.Transpose(builder.Reshape(image, [builder.pick((batch, 0)), hidden, length]), perm=[0, 2, 1])
    packed = add_projection(builder, tokens, hidden, 3 * hidden, has_bias=False)
    leading_sizes = builder.usually((batch, length), (0, -1), (length, batch), (1, batch * length))
    packed = builder.Reshape(packed, [*leading_sizes, 3, sizes.head_count, sizes.head_size])
    if builder.one_in(2):
        query, key, value = builder.ops("Split", 3, packed, axis=2, split=[1, 1, 1])
    else:
        query, key, value = split_evenly(builder, packed, 3, axis=2)

    query, value = (builder.Squeeze(builder.Transpose(x, perm=TO_PACKED_HEADS), axes=[0]) for x in (query, value))
    key = builder.Transpose(builder.Squeeze(key, axes=[2]), perm=TO_TRANSPOSED_KEY)
    scale = builder.usually(sizes.head_size**-0.5, 0.0, -0.5, 2.0)
    scores = builder.Mul(*builder.shuffled([query, scale])) @ key
    context = builder.Transpose(builder.Softmax(scores, axis=-1) @ value, perm=SWAP_LENGTH_AND_HEADS)
    # The matcher requires a consumer behind the projection.
    return -_add_mobileclip_projection(builder, context, sizes)
