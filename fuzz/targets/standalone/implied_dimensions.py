"""Finds the symbolic input dimensions that can have only one size, so that a rewriter may declare that size."""

from __future__ import annotations

import onnx

from .model_checks import get_dimensions


def declare_implied_dimensions(original: onnx.ModelProto, optimized: onnx.ModelProto) -> None:
    """Give each input dimension of `original` the size that `optimized` declares, if no other size is valid."""
    optimized_dimensions = {info.name: get_dimensions(info.type) for info in optimized.graph.input}
    for info in original.graph.input:
        old_sizes, new_sizes = get_dimensions(info.type) or [], optimized_dimensions.get(info.name) or []
        for dimension, old_size, size in zip(info.type.tensor_type.shape.dim, old_sizes, new_sizes):
            if isinstance(old_size, str) and isinstance(size, int):
                # A dimension that broadcasts also accepts 1, and one that is reshaped accepts a multiple.
                valid_sizes = []
                for candidate in {1, size, size + 1, 2 * size}:
                    dimension.dim_value = candidate
                    valid_sizes += [candidate] if _passes_shape_inference(original) else []
                if valid_sizes == [size]:
                    dimension.dim_value = size
                else:
                    dimension.dim_param = old_size


def _passes_shape_inference(model: onnx.ModelProto) -> bool:
    try:
        onnx.shape_inference.infer_shapes(model, strict_mode=True)
    except Exception:
        # A model that fails for another reason, such as its size, fails with every candidate.
        return False
    return True
