"""Embeddings whose position indices are computed from the shape of the token indices."""

import numpy as np

from ..builder import Builder, Value
from ..family import family
from .attention_blocks import add_dimension
from .normalization import add_decomposed_layer_norm

VOCABULARY_SIZE = 5
SEGMENT_COUNT = 2


def _add_position_range(builder: Builder, length: Value) -> Value:
    """Add 0, 1, ..., length - 1: by Range, or by NonZero as exporters wrote it before opset 11."""
    cast_dtype = builder.pick((None, "int64", None, "int32"))
    if builder.one_in(2):
        dtype = cast_dtype or "int64"
        limit = builder.cast(length, dtype) if cast_dtype else length
        return builder.Range(np.zeros((), dtype), limit, np.ones((), dtype))
    # With axes=[0], this Unsqueeze is merged with that of the target shape, which gives another match form.
    vector = builder.Unsqueeze(length, axes=[builder.pick((0, -1))])
    ones = builder.ConstantOfShape(vector, value=np.ones(1, builder.pick(("int64", "float32"))))
    positions = builder.Squeeze(builder.Transpose(builder.NonZero(ones), perm=[1, 0]), axes=[1])
    return builder.cast(positions, cast_dtype) if cast_dtype else positions


def _add_position_indices(builder: Builder, token_indices: Value, *, is_square: bool) -> Value:
    """Add the positions, expanded to the shape of `token_indices`. `is_square` means that both sizes are equal."""
    shape = builder.Shape(token_indices)
    length = add_dimension(builder, shape, 1)
    # As a column, the positions count the batch instead of the length.
    row = builder.Unsqueeze(_add_position_range(builder, length), axes=[builder.usually(0, 1) if is_square else 0])
    form = builder.pick(("shape", "concat", "where"))
    if form == "shape":
        return builder.Expand(row, builder.pick((shape, builder.Shape(token_indices))))
    sizes = [builder.Unsqueeze(size, axes=[0]) for size in (add_dimension(builder, shape, 0), length)]
    target = builder.Concat(*sizes, axis=0)
    if form == "where":
        # PyTorch's expand() accepts -1 for an unchanged size, where Expand needs 1.
        target = builder.Reshape(target, [-1])
        target = builder.Where(builder.Equal(target, builder.vary([-1, -1], [2, -1])), [1, 1], target)
    return builder.Expand(row, target)


@family("EmbedLayerNormFusion", name="position-embedding", since=11, opsets=(17,) * 10, composes=False, weight=0.8)
def build_position_embedding(builder: Builder) -> Value:
    """Word, position and optional segment embeddings with symbolic sizes, then a layer normalization and attention."""
    batch, length, hidden = builder.pick((2, 1, 3)), builder.pick((2, 3, 1)), builder.pick((4, 2))
    names = builder.usually(("batch", "length"), (None, None), (batch, "length"))

    def add_indices(shape: tuple[int, int], row_count: int) -> Value:
        indices = builder.input(shape, builder.pick(("int64", "int32")), (0, row_count - 1))
        # A size that differs from that of the tokens is symbolic too, but has no name.
        sizes = zip(names, shape, (batch, length))
        return builder.declare_dims(indices, *(name if size == full_size else None for name, size, full_size in sizes))

    tokens = add_indices((batch, length), VOCABULARY_SIZE)
    positions = _add_position_indices(builder, tokens, is_square=batch == length)
    total = builder.Gather(builder.weight([VOCABULARY_SIZE, hidden]), tokens)
    total = total + builder.Gather(builder.weight([length + builder.pick((0, 2)), hidden]), positions)
    if not builder.one_in(3):
        segments = add_indices(builder.usually((batch, length), (1, length), (batch, 1)), SEGMENT_COUNT)
        total = total + builder.Gather(builder.weight([SEGMENT_COUNT, hidden]), segments)

    if builder.opset >= 17:
        scale, bias = builder.weight([hidden]), builder.weight([hidden])
        axis = builder.vary(None, 1, 0)
        normalized = builder.LayerNormalization(total, scale, bias, axis=axis, epsilon=builder.pick((None, 1e-2)))
    else:
        normalized = add_decomposed_layer_norm(builder, total, hidden)
    weight, bias = builder.weight([hidden, 3 * hidden]), builder.weight([3 * hidden])
    return builder.declare_rank(builder.op("com.microsoft.Attention", normalized, weight, bias, num_heads=2), 3)
