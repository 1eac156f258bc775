"""The parts that exported attention blocks share: sizes, masks, projections and size computations."""

from dataclasses import dataclass

import numpy as np

from ...programs.program import Array
from ..builder import Builder, Value

# From [batch, length, heads, head size] to [batch, heads, length, head size], and back.
SWAP_LENGTH_AND_HEADS = (0, 2, 1, 3)
# From [batch, length, heads, head size] to [batch, heads, head size, length].
TO_TRANSPOSED_KEY = (0, 2, 3, 1)
# For the query, the key and the value.
QKV_PERMUTATIONS = (SWAP_LENGTH_AND_HEADS, TO_TRANSPOSED_KEY, SWAP_LENGTH_AND_HEADS)
SWAP_LAST_TWO_OF_FOUR = (0, 1, 3, 2)
# The additive penalty of masked positions in BERT and GPT-2, and the default of com.microsoft.Attention.
DEFAULT_MASK_PENALTY = -10000.0
# Keeps the scores small enough that Softmax gives every position a visible weight.
PROJECTION_RANGE = (-1, 1)
# AttentionFusion reads the axes of Unsqueeze as an attribute, which they are until opset 12.
ATTRIBUTE_AXES_OPSETS = (12, 11) * 60


@dataclass(frozen=True)
class AttentionSizes:
    batch: int
    length: int
    head_count: int
    head_size: int

    @property
    def hidden(self) -> int:
        return self.head_count * self.head_size

    @property
    def input_shape(self) -> tuple[int, int, int]:
        return self.batch, self.length, self.hidden


def draw_attention_sizes(builder: Builder) -> AttentionSizes:
    """Draw the sizes of an attention block. With `uniform_size` all four are equal."""
    options = ((2, 1), (3, 2, 3, 1), (2, 1), (2, 4))
    drawn_sizes = [builder.pick(sizes) for sizes in options]
    return AttentionSizes(*(builder.uniform_size or size for size in drawn_sizes))


def add_sequence_input(builder: Builder, sizes: AttentionSizes) -> Value:
    """Add the input of an attention block. Its batch and length are symbolic, as exporters declare them."""
    return builder.declare_dims(builder.input(sizes.input_shape), "batch", f"length{sizes.length}", sizes.hidden)


def draw_mask_values(builder: Builder, batch: int, length: int) -> Array:
    """Draw a [batch, length] mask in which 1 marks a visible position."""
    form = builder.usually("right padding", "left padding", "left padding", "any", "other values")
    if form == "any":
        return builder.rng.integers(0, 2, (batch, length))
    if form == "other values":
        return builder.rng.integers(-1, 3, (batch, length))
    mask = np.arange(length) < builder.rng.integers(1, length + 1, (batch, 1))
    return (mask if form == "right padding" else mask[:, ::-1]).astype(np.int64)


def add_mask_penalty(builder: Builder, batch: int, length: int) -> Value:
    """Add a mask and (1 - mask) * penalty, with shape [batch, 1, 1, length] or one that broadcasts to it."""
    dtype = builder.pick(("int64", "float32", "int32", "int64", "bool"))
    rows, columns = builder.vary((batch, length), (1, length), (batch, 1))
    mask = builder.fed(draw_mask_values(builder, rows, columns).astype(dtype))
    builder.declare_dims(mask, "batch" if rows == batch else "mask_rows", f"length{columns}")
    mask = builder.Unsqueeze(builder.Unsqueeze(mask, axes=[1]), axes=[2])
    if dtype != "float32":
        mask = builder.cast(mask, builder.float_dtype)
    return (1.0 - mask) * builder.usually(DEFAULT_MASK_PENALTY, -1e9, -5.0, 0.0, float(np.finfo(np.float32).min))


def add_projection(builder: Builder, x: Value, input_size: int, output_size: int, *, has_bias: bool = True) -> Value:
    product = x @ builder.weight([input_size, output_size], within=PROJECTION_RANGE)
    return product + builder.weight([output_size]) if has_bias else product


def add_dimension(builder: Builder, shape: Value, axis: int) -> Value:
    """Add the Gather that reads one size from the result of a Shape, as a scalar."""
    return builder.Gather(shape, axis, axis=0)


def add_dimension_vector(builder: Builder, shape: Value, axis: int) -> Value:
    """Like `add_dimension`, but with shape [1], for a Concat that builds a target shape."""
    return builder.Unsqueeze(add_dimension(builder, shape, axis), axes=[0])
