"""The layers by key, and the choice of one for a tensor."""

from collections.abc import Sequence

from ..builder import Builder, Value
from ..definitions import collect_definitions
from . import elementwise, indexing, linear, no_op, reductions, resampling, shapes
from .layer import Layer

LAYER_MODULES = (elementwise, indexing, linear, no_op, reductions, resampling, shapes)

# A seed selects a layer by index, so reordering or extending this tuple changes the programs of existing seeds.
LAYER_KEYS = (
    "unary",
    "activation",
    "binary",
    "clip",
    "where",
    "compare",
    "cast",
    "softmax",
    "reduce",
    "reduce-min-max",
    "arg-reduce",
    "top-k",
    "cumsum",
    "concat",
    "split",
    "pad",
    "slice",
    "gather",
    "gather-elements",
    "tile",
    "expand",
    "transpose",
    "reshape",
    "flatten",
    "unsqueeze",
    "squeeze",
    "shape",
    "resize",
    "pool",
    "global-pool",
    "conv",
    "conv-transpose",
    "batch-norm",
    "instance-norm",
    "layer-norm",
    "matmul",
    "depth-to-space",
    "trilu",
    "no-op",
)

LAYERS = collect_definitions(Layer, LAYER_MODULES, lambda layer: layer.key, LAYER_KEYS)
ALL_LAYERS = tuple(LAYERS.values())


def select_layers(*keys: str) -> tuple[Layer, ...]:
    """Return the layers with `keys`, in that order. A repeated key makes its layer more likely to be drawn.

    Call this at module level, so that an unknown key fails on import.
    """
    if unknown_keys := [key for key in keys if key not in LAYERS]:
        raise ValueError(f"Unknown layer keys {unknown_keys}; expected keys of LAYER_KEYS.")
    return tuple(LAYERS[key] for key in keys)


def add_random_layer(builder: Builder, x: Value, candidates: Sequence[Layer] = ALL_LAYERS) -> Value:
    """Apply one of the `candidates` that support the rank of `x` and the opset, or else a unary operator.

    Layers need a non-empty float tensor with a static shape and at least one axis. Any other `x` gets an Identity.
    """
    tensor_type = builder.get_type(x.name)
    shape = tensor_type.shape
    if not shape or not all(shape) or tensor_type.dtype != builder.float_dtype:
        return builder.Identity(x)
    applicable = [layer for layer in candidates if len(shape) in layer.ranks and layer.since <= builder.opset]
    layer = builder.pick(applicable) if applicable else elementwise.add_unary
    return layer(builder, x)
