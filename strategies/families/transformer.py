"""Attention and embeddings of transformer models."""

import math

import numpy as np

from ..attributes import INT64_MAX, draw_operand
from ..builder import Builder, Value
from ..family import family
from .attention_blocks import (
    DEFAULT_MASK_PENALTY,
    QKV_PERMUTATIONS,
    SWAP_LAST_TWO_OF_FOUR,
    SWAP_LENGTH_AND_HEADS,
    add_projection,
)
from .normalization import add_decomposed_layer_norm


def _add_self_attention(builder: Builder, x: Value, mask: Value, head_count: int, head_size: int) -> Value:
    """Add a self-attention block and its residual connection, as BERT's exporter writes them."""
    hidden_size = head_count * head_size

    def project(value: Value) -> Value:
        return add_projection(builder, value, hidden_size, hidden_size)

    query, key, value = (
        builder.Transpose(builder.Reshape(project(x), [0, 0, head_count, head_size]), perm=perm)
        for perm in QKV_PERMUTATIONS
    )
    mask = builder.cast(builder.Unsqueeze(builder.Unsqueeze(mask, axes=[1]), axes=[2]), builder.float_dtype)
    mask_bias = (1.0 - mask) * builder.usually(DEFAULT_MASK_PENALTY, -1e9, -5.0)
    scores = query @ key / math.sqrt(head_size) + mask_bias
    context = builder.Transpose(builder.Softmax(scores, axis=3) @ value, perm=SWAP_LENGTH_AND_HEADS)
    return project(builder.Reshape(context, [0, 0, hidden_size])) + x


def _draw_attention_mask(builder: Builder, batch_size: int, length: int) -> Value:
    """Add a mask input: usually ones followed by zeros, sometimes fractional weights."""
    unpadded_lengths = builder.rng.integers(1, length + 1, (batch_size, 1))
    if builder.one_in(8):
        return builder.input([batch_size, length], within=(0, 1))
    return builder.fed((np.arange(length) < unpadded_lengths).astype(builder.pick(("int64", "int32"))))


@family("AttentionFusion", name="attention", since=11, opsets=(12, 11) * 30, composes=False, weight=0.6)
def build_attention(builder: Builder) -> Value:
    """A layer normalization followed by BERT's self-attention."""
    head_count, batch_size = builder.pick((2, 1)), builder.pick((2, 1))
    length, head_size = builder.pick((3, 2)), builder.pick((2, 4))
    hidden_size = head_count * head_size
    x = builder.input([batch_size, length, hidden_size])
    mask = _draw_attention_mask(builder, batch_size, length)
    builder.program.symbolic_dims |= {x.name: ("B", length, hidden_size), mask.name: ("B", length)}
    if builder.one_in(2):
        x = x + builder.weight([length, hidden_size])
    y = _add_self_attention(builder, add_decomposed_layer_norm(builder, x, hidden_size), mask, head_count, head_size)
    return add_decomposed_layer_norm(builder, y, hidden_size) if builder.one_in(3) else y


@family("EmbedLayerNormFusion", name="embedding", since=11, opsets=(17,) * 10, composes=False, weight=1.2)
def build_embedding(builder: Builder) -> Value:
    """Word, position and segment embeddings, followed by a layer normalization and attention."""
    batch_size, length, hidden_size = builder.pick((1, 2)), builder.pick((2, 3)), builder.pick((4, 2))
    if builder.uniform_size:
        # The size must be even, because the Attention has two heads.
        batch_size = length = hidden_size = 2 * (builder.uniform_size - 1)

    def add_lookup(row_count: int) -> Value:
        if builder.uniform_size:
            row_count = hidden_size
        dtype = builder.pick(("int64", "int32"))
        min_id = -row_count if builder.one_in(8) else 0
        ids = builder.input([batch_size, length], dtype, (min_id, row_count - 1))
        return builder.Gather(builder.weight([row_count, hidden_size]), ids)

    words = add_lookup(row_count=5)
    if builder.one_in(2):
        table = builder.weight([length + builder.pick((0, 2)), hidden_size])
        positions = builder.Gather(table, np.tile(np.arange(length), (builder.pick((batch_size, 1)), 1)))
    else:
        rows = builder.draw_values([1, length, hidden_size])
        positions = builder.constant(np.tile(rows, (builder.pick((batch_size, 1)), 1, 1)))
    y = words + positions
    if not builder.one_in(4):
        y = y + add_lookup(row_count=2)
    if builder.opset >= 17:
        scale, bias = builder.weight([hidden_size]), builder.weight([hidden_size])
        y = builder.LayerNormalization(y, scale, bias, epsilon=builder.pick((None, 1e-2)))
    else:
        y = add_decomposed_layer_norm(builder, y, hidden_size)
    mask_lengths = builder.input([batch_size], "int32", (1, length)) if builder.one_in(3) else None
    qkv_weight, qkv_bias = builder.weight([hidden_size, 3 * hidden_size]), builder.weight([3 * hidden_size])
    y = builder.op("com.microsoft.Attention", y, qkv_weight, qkv_bias, mask_lengths, num_heads=2)
    return builder.declare_rank(y, 3)


@family("MatMulScaleFusion", "MatmulTransposeFusion", name="scaled-dot-product", since=13, opsets=(23,) * 8, weight=0.6)
def build_scaled_dot_product(builder: Builder) -> Value:
    """softmax(q k / sqrt d + mask) v, on three inputs or on three projections of one input."""
    batch_size, head_count = builder.pick((1, 2)), builder.pick((2, 1))
    length, head_size = builder.pick((3, 2)), builder.pick((2, 4))
    hidden_size = head_count * head_size
    if builder.one_in(2):
        x = builder.input([batch_size, length, hidden_size])
        projections = [x @ builder.weight([hidden_size, hidden_size]) for _ in range(3)]
        if builder.one_in(2):
            projections = [projection + builder.weight([hidden_size]) for projection in projections]
        heads = [builder.Reshape(projection, [batch_size, length, head_count, head_size]) for projection in projections]
        query, key, value = (builder.Transpose(head, perm=perm) for head, perm in zip(heads, QKV_PERMUTATIONS))
    else:
        query, key, value = (builder.input([batch_size, head_count, length, head_size]) for _ in range(3))
        key = builder.Transpose(key, perm=SWAP_LAST_TWO_OF_FOUR)
    scores = query @ key * head_size**-0.5 if builder.one_in(2) else query @ key / head_size**0.5
    if builder.one_in(2):
        scores = scores + draw_operand(builder, [1, 1, length, length])
    y = builder.Transpose(builder.Softmax(scores, axis=-1) @ value, perm=SWAP_LENGTH_AND_HEADS)
    return builder.Reshape(y, [batch_size, length, hidden_size])


@family("GatherSliceToSplitFusion", name="rotary", since=13, opsets=(23,) * 8, weight=0.4)
def build_rotary_embedding(builder: Builder) -> Value:
    """x cos + rotate_half(x) sin"""
    length, half_size = builder.size(), builder.pick((2, 1))
    x = builder.input([1, builder.pick((2, 1)), length, 2 * half_size])
    first_half = builder.Slice(x, starts=[0], ends=[half_size], axes=[-1])
    second_half = builder.Slice(x, starts=[half_size], ends=[builder.pick((INT64_MAX, 2 * half_size))], axes=[-1])
    angles = builder.input([1, length, half_size])
    angles = builder.Concat(angles, angles, axis=-1)
    cos = builder.Unsqueeze(builder.Cos(angles), axes=[1])
    sin = builder.Unsqueeze(builder.Sin(angles), axes=[1])
    return x * cos + builder.Concat(-second_half, first_half, axis=-1) * sin
