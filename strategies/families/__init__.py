"""The built-in families. To add one, write a function under `@family(name=...)` and list its key in registry.py."""

from . import (
    control_flow,
    convolution,
    gelu,
    indexing,
    integer,
    layouts,
    matmul,
    normalization,
    precision,
    quantized,
    reductions,
    resize,
    shapes,
    simplification,
    transformer,
)

FAMILY_MODULES = (
    control_flow,
    convolution,
    gelu,
    indexing,
    integer,
    layouts,
    matmul,
    normalization,
    precision,
    quantized,
    reductions,
    resize,
    shapes,
    simplification,
    transformer,
)
