"""Rotary position embeddings as the exports of Llama and GPT-J write them."""

import numpy as np

from ...programs import dtypes
from ...programs.program import Array
from ..attributes import INT64_MAX
from ..builder import Builder, Value
from ..family import family
from .attention_blocks import SWAP_LENGTH_AND_HEADS, add_dimension, add_dimension_vector

# The rows of a stored table of cosines or sines.
MAX_POSITION_COUNT = 6


def _add_computed_factors(builder: Builder, positions: Value, frequencies: Array) -> list[Value]:
    """Add the cosines and sines, each [batch, length, head size], as products of positions and frequencies."""
    rows = builder.cast(builder.Unsqueeze(positions, axes=[1]), builder.float_dtype)
    angles = builder.Transpose(builder.MatMul(frequencies.reshape(1, -1, 1), rows), perm=[0, 2, 1])
    angles = builder.Concat(angles, -angles if builder.one_in(10) else angles, axis=-1)
    scale = builder.pick((1.0, 1.2))
    return [builder.op(op, angles) * builder.vary(scale, 0.5) for op in ("Cos", "Sin")]


def _add_stored_factors(builder: Builder, positions: Value, frequencies: Array, end: Value) -> list[Value]:
    """Add the cosines and sines as rows of stored tables, which are first cut to `end` rows."""
    angles = np.outer(np.arange(MAX_POSITION_COUNT), np.concatenate([frequencies, frequencies * builder.vary(1, 2)]))
    has_unit_axes, uses_constant_nodes = builder.one_in(2), not builder.one_in(4)
    positions = builder.Reshape(positions, [0, -1]) if has_unit_axes else positions
    factors = []
    for table_values in (np.cos(angles), np.sin(angles)):
        array = (table_values[None, None] if has_unit_axes else table_values).astype(builder.float_dtype)
        table = builder.Constant(value=array) if uses_constant_nodes else builder.constant(array)
        table = builder.Slice(table, [0], end, [2 if has_unit_axes else 0], [1])
        if has_unit_axes:
            table = builder.Squeeze(builder.Squeeze(table, axes=[1]), axes=[0])
        factors.append(builder.Gather(table, positions))
    return factors


def _rotate_half(builder: Builder, x: Value, head_size: int) -> Value:
    """Add concat(-second half, first half) along the last axis. The middle is computed from the shape, or constant."""
    middle = builder.constant([head_size // 2])
    if not builder.one_in(4):
        half_size = add_dimension(builder, builder.Shape(x), 3) / builder.vary(2, head_size)
        for _ in range(builder.pick((0, 2, 1))):
            half_size = builder.cast(half_size, dtypes.INT64)
        middle = builder.Unsqueeze(half_size, axes=[0])
    first_half = builder.Slice(x, [0], middle, [3], [1])
    second_half = builder.Slice(x, middle, [INT64_MAX], [3], [1])
    return builder.Concat(-second_half, first_half, axis=-1)


def _rotate_pairs(builder: Builder, x: Value) -> Value:
    """Replace each pair (a, b) along the last axis by (-b, a)."""
    even, odd = (builder.Slice(x, [start], [INT64_MAX], [3], [2]) for start in (0, 1))
    pairs = builder.Concat(builder.Unsqueeze(-odd, axes=[-1]), builder.Unsqueeze(even, axes=[-1]), axis=-1)
    return builder.Reshape(pairs, [0, 0, 0, -1])


@family("GatherSliceToSplitFusion", name="rotary-positions", since=13, opsets=(23,) * 4, composes=False, weight=0.5)
def build_rotary_positions(builder: Builder) -> list[Value]:
    """Rotary embeddings of a query and an optional key, with cosines and sines that are stored or computed."""
    batch, length, head_count = builder.pick((1, 2)), builder.pick((2, 3, 1)), builder.pick((2, 1))
    head_size = builder.pick((4, 2, 8))
    # With partial rotation, the remaining elements of each head pass unchanged.
    unrotated_size = builder.usually(0, 2)
    projections = [
        builder.Transpose(
            builder.input([batch, length, head_count, head_size + unrotated_size]), perm=SWAP_LENGTH_AND_HEADS
        )
        for _ in range(builder.pick((1, 2)))
    ]
    positions = builder.input([builder.usually(batch, 1), length], dtypes.INT64, (builder.vary(0, -length), length - 1))
    frequencies = builder.draw_values([head_size // 2], within=(0.1, 1))
    if builder.one_in(2):
        factors = _add_computed_factors(builder, positions, frequencies)
    else:
        end = add_dimension_vector(builder, builder.Shape(projections[0]), 2)
        factors = _add_stored_factors(builder, positions, frequencies, end)
    # Where the sizes are equal, the factors also broadcast along the length instead of the heads.
    broadcast_axis = builder.vary(1, 2) if head_count == length else 1
    cos, sin = (builder.Unsqueeze(factor, axes=[broadcast_axis]) for factor in factors)

    is_interleaved, outputs = builder.one_in(5), []
    for projection in projections:
        x = builder.Slice(projection, [0], [head_size], [3], [1]) if unrotated_size else projection
        y = x * cos + (_rotate_pairs(builder, x) if is_interleaved else _rotate_half(builder, x, head_size)) * sin
        if unrotated_size:
            y = builder.Concat(y, builder.Slice(projection, [head_size], [INT64_MAX], [3], [1]), axis=-1)
        outputs.append(builder.declare_rank(y, 4))
    return outputs
