"""The blocks of current decoder models: gated feed-forward layers and grouped-query attention with a cache."""

import math

import numpy as np

from ..attributes import INT64_MAX
from ..builder import Builder, Value
from ..family import family
from ..layers.indexing import split_evenly
from .activations import ACTIVATIONS
from .attention_blocks import SWAP_LAST_TWO_OF_FOUR, SWAP_LENGTH_AND_HEADS, add_projection

# The opset that introduced Attention, RotaryEmbedding and RMSNormalization.
TRANSFORMER_OPERATORS_OPSET = 23
# onnxruntime's GroupQueryAttention, which passes fuse into, takes head sizes that are multiples of 8.
HEAD_SIZES = (8, 2, 8, 4)


def _add_gate(builder: Builder, x: Value) -> Value:
    """Add the activation of SwiGLU, or occasionally that of GEGLU, ReGLU or GLU."""
    form = builder.pick(("silu", "swish", "silu", "other"))
    if form == "silu":
        return builder.Mul(*builder.shuffled([x, builder.Sigmoid(x)]))
    activation = ACTIVATIONS["swish" if form == "swish" else builder.pick(("gelu_tanh", "gelu", "relu", "sigmoid"))]
    return activation.build(builder, x, builder.pick(activation.parameters), decompose=builder.one_in(2))


def _add_halves(builder: Builder, x: Value, half_size: int) -> list[Value]:
    """Divide the last axis of `x` in two: by Split, by two Slices, or into its even and odd elements."""
    form = builder.pick(("split", "slices", "interleaved"))
    if form == "split":
        return split_evenly(builder, x, 2, axis=-1)
    if form == "interleaved":
        return [builder.Slice(x, [start], [INT64_MAX], [-1], [2]) for start in (0, 1)]
    last_end = builder.pick((2 * half_size, INT64_MAX))
    return [builder.Slice(x, [start], [end], [-1]) for start, end in ((0, half_size), (half_size, last_end))]


@family("QuickGeluFusion", name="swiglu", since=11, weight=0.5)
def build_gated_feed_forward(builder: Builder) -> Value:
    """down(silu(gate(x)) * up(x)), with separate or packed projections, and optional clamping."""
    x = builder.draw_pattern_input(3, 2)
    hidden, intermediate, has_bias = x.shape[-1], builder.size(), builder.one_in(4)
    if builder.one_in(2):
        gate, up = (add_projection(builder, x, hidden, intermediate, has_bias=has_bias) for _ in range(2))
    else:
        packed = add_projection(builder, x, hidden, 2 * intermediate, has_bias=has_bias)
        gate, up = builder.shuffled(_add_halves(builder, packed, intermediate))
    if builder.one_in(5):
        gate, up = builder.Clip(gate, max=1.5), builder.Clip(up, min=-1.5, max=1.5) + 1.0
    y = builder.Mul(*builder.shuffled([_add_gate(builder, gate), up]))
    if builder.one_in(3):
        return y
    y = add_projection(builder, y, intermediate, hidden, has_bias=has_bias)
    return x + y if builder.one_in(2) else y


def _repeat_heads(builder: Builder, x: Value, repeat_count: int, shape: list[int]) -> Value:
    """Repeat each head of `x`, which has `shape`. The variations repeat the sequence of heads instead."""
    batch, head_count, length, head_size = shape
    form = builder.usually("expand", "gather", "tile")
    if form == "gather":
        return builder.Gather(x, np.arange(head_count).repeat(repeat_count), axis=1)
    if form == "tile":
        return builder.Tile(x, [1, repeat_count, 1, 1])
    axis = builder.vary(2, 1)
    expanded_shape = [*shape[:axis], repeat_count, *shape[axis:]]
    expanded = builder.Expand(builder.Unsqueeze(x, axes=[axis]), expanded_shape)
    return builder.Reshape(expanded, [batch, head_count * repeat_count, length, head_size])


def _add_causal_mask(builder: Builder, scores: Value, length: int, past_length: int) -> Value:
    """Mask later positions: by an additive constant, by Where, or by an additive input. A window may limit them."""
    distances = np.arange(length)[:, None] + past_length - np.arange(past_length + length)
    is_visible = ((distances >= builder.vary(0, -1)) & (distances < builder.vary(INT64_MAX, 2)))[None, None]
    penalty = builder.usually(-math.inf, float(np.finfo(np.float32).min), -1e4)
    form = builder.usually("constant", "where", "input", "none")
    if form == "where":
        return builder.Where(is_visible, scores, penalty)
    mask = np.where(is_visible, 0, penalty).astype(builder.float_dtype)
    return scores if form == "none" else scores + (builder.fed(mask) if form == "input" else mask)


def _add_scores(builder: Builder, query: Value, key: Value, head_size: int) -> Value:
    """Add the scaled products of `query` and `key`. PyTorch's export scales both by the root of the scale."""
    scale = builder.vary(1, 0.5, 0, -1) / math.sqrt(head_size)
    transposed_key = builder.Transpose(key, perm=SWAP_LAST_TWO_OF_FOUR)
    form = builder.pick(("multiply", "divide", "both operands", "query"))
    if form == "both operands" and scale >= 0:
        return (query * math.sqrt(scale)) @ (transposed_key * math.sqrt(scale))
    if form == "query":
        return query * scale @ transposed_key
    return query @ transposed_key / (1 / scale) if form == "divide" and scale else query @ transposed_key * scale


@family(
    "MatMulScaleFusion", "MatmulTransposeFusion", name="grouped-query-attention", since=13, composes=False, weight=0.6
)
def build_grouped_query_attention(builder: Builder) -> list[Value]:
    """Causal attention in which query heads share key and value heads, with an optional key-value cache."""
    batch, length, head_size = builder.pick((1, 2)), builder.pick((3, 2, 1)), builder.pick(HEAD_SIZES)
    key_head_count, repeat_count = builder.pick((2, 1)), builder.pick((2, 2, 1))
    hidden, has_bias, past_length = builder.size(), builder.one_in(4), builder.pick((0, 2, 0, 1, 0))
    x = builder.input([batch, length, hidden])

    def add_heads(head_count: int) -> Value:
        projected = add_projection(builder, x, hidden, head_count * head_size, has_bias=has_bias)
        heads = builder.Reshape(projected, [batch, length, head_count, head_size])
        return builder.Transpose(heads, perm=SWAP_LENGTH_AND_HEADS)

    query = add_heads(key_head_count * repeat_count)
    cache = [add_heads(key_head_count), add_heads(key_head_count)]
    if past_length:
        past_shape = [batch, key_head_count, past_length, head_size]
        cache = [builder.Concat(builder.input(past_shape), part, axis=builder.pick((-2, 2))) for part in cache]
    cache_shape = [batch, key_head_count, past_length + length, head_size]
    key, value = (_repeat_heads(builder, part, repeat_count, cache_shape) for part in cache)

    scores = _add_scores(builder, query, key, head_size)
    if builder.one_in(8):
        scores = builder.Tanh(scores / 2.0) * 2.0
    weights = builder.Softmax(_add_causal_mask(builder, scores, length, past_length), axis=builder.pick((-1, 3, None)))
    context = builder.Transpose(weights @ value, perm=SWAP_LENGTH_AND_HEADS)
    y = builder.Reshape(context, builder.usually([batch, length, -1], [batch * length, -1]))
    if builder.one_in(2):
        y = add_projection(builder, y, key_head_count * repeat_count * head_size, hidden, has_bias=has_bias)
    return [y, *cache] if past_length or builder.one_in(6) else [y]


@family(name="attention-operator", since=TRANSFORMER_OPERATORS_OPSET, composes=False, weight=0.3)
def build_attention_operator(builder: Builder) -> list[Value]:
    """The standard Attention operator behind RMSNormalization and RotaryEmbedding, as current exporters write it."""
    batch, length, head_size = builder.pick((1, 2)), builder.pick((3, 2, 1)), builder.pick((4, 2))
    key_head_count = builder.pick((2, 1))
    query_head_count = key_head_count * builder.pick((2, 1))
    has_norm, has_rotation, interleaved = builder.one_in(2), builder.one_in(2), builder.pick((None, 1))
    angles = builder.input([batch, length, head_size // 2])
    cos, sin = builder.Cos(angles), builder.Sin(angles)

    def add_heads(head_count: int) -> Value:
        return builder.Transpose(builder.input([batch, length, head_count, head_size]), perm=SWAP_LENGTH_AND_HEADS)

    def add_positional_heads(head_count: int) -> Value:
        heads = add_heads(head_count)
        heads = builder.RMSNormalization(heads, builder.weight([head_size])) if has_norm else heads
        return builder.RotaryEmbedding(heads, cos, sin, interleaved=interleaved) if has_rotation else heads

    operands = [add_positional_heads(query_head_count), add_positional_heads(key_head_count), add_heads(key_head_count)]
    past_length = builder.pick((0, 2))
    mask = builder.weight([length, past_length + length]) if builder.one_in(3) else None
    past = [builder.input([batch, key_head_count, past_length, head_size]) for _ in range(2 if past_length else 0)]
    attributes = {
        "is_causal": builder.pick((1, None)),
        "scale": builder.usually(None, 0.3),
        "softcap": builder.usually(None, 2.0),
    }
    context, *present = builder.ops("Attention", 1 + len(past), *operands, mask, *past, **attributes)
    return [builder.Reshape(builder.Transpose(context, perm=SWAP_LENGTH_AND_HEADS), [batch, length, -1]), *present]
