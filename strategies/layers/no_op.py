"""The layer that returns its input unchanged."""

from collections.abc import Callable

import numpy as np

from ..attributes import INT64_MAX
from ..builder import Builder, Value
from .layer import register_layer


@register_layer(key="no-op")
def add_no_op(builder: Builder, x: Value) -> Value:
    """Add a node whose output equals `x`."""
    rank = x.rank
    constant_shape: list[int] = builder.usually([], [1], [1] * rank)
    # onnxruntime has elimination passes for these forms, so they are drawn twice as often as the others.
    common_forms: list[Callable[[], Value]] = [
        lambda: builder.Identity(x),
        lambda: builder.Dropout(x, ratio=builder.pick((None, 0.0, 0.5))),
        lambda: builder.cast(x, x.dtype),
        lambda: builder.op(builder.pick(("Add", "Sub")), x, np.zeros(constant_shape, x.dtype)),
        lambda: builder.op(builder.pick(("Mul", "Div", "Pow")), x, np.ones(constant_shape, x.dtype)),
        lambda: builder.Slice(
            x, starts=[0], ends=[builder.usually(INT64_MAX, x.shape[0])], axes=builder.pick((None, [0]))
        ),
        lambda: (
            builder.Expand(x, builder.pick((x.shape, [1] * rank, [1]))) if builder.opset >= 8 else builder.Identity(x)
        ),
    ]
    other_forms: list[Callable[[], Value]] = [
        lambda: builder.Reshape(x, x.shape),
        lambda: builder.Transpose(x, perm=list(range(rank))),
        lambda: builder.Pad(x, pads=[0] * 2 * rank),
        lambda: builder.op(builder.pick(("Sum", "Max", "Mean")), x),
        lambda: builder.Concat(x, axis=0),
        lambda: builder.Split(x, split=x.shape[:1]),
        lambda: builder.Tile(x, [1] * rank),
        lambda: builder.Flatten(x) if rank == 2 else builder.Identity(x),
    ]
    add_node = builder.pick(common_forms * 2 + other_forms)
    return add_node()
