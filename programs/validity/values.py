"""Rules for the values of indices, ratios and keys."""

import numpy as np

from ..operators import RANDOM
from ..program import Array, Node, Shape
from .reasons import ValidityReason
from .rule import NEGATIVE_INDEX_OPSET, ValidationContext, ValidityRule

# For each operator, the index of an input that holds sizes, and their minimum.
SIZE_INPUTS = {
    **dict.fromkeys(("BlackmanWindow", "HammingWindow", "HannWindow", "MelWeightMatrix"), (0, 1)),
    **dict.fromkeys(("AffineGrid", "CenterCropPad", "Col2Im", "DFT", "OneHot", "STFT"), (1, 1)),
    **dict.fromkeys(("Expand", "Tile"), (1, 0)),
    "ConstantOfShape": (0, 0),
    "MaxUnpool": (2, 0),
}


def _has_unavailable_negative_index(node: Node, context: ValidationContext) -> bool:
    indices = context.get_input_value(node, 1) if context.opset < NEGATIVE_INDEX_OPSET else None
    return indices is not None and bool((indices < 0).any())


def _get_scatter_operands(node: Node, context: ValidationContext) -> tuple[Shape, Array] | None:
    """Return the data shape and the indices of a ScatterND, if both are known and the index tuples fit the rank."""
    data_shape, indices = context.get_input_shape(node, 0), context.get_input_value(node, 1)
    if not data_shape or indices is None or not indices.ndim or not indices.size:
        return None
    return (data_shape, indices) if indices.shape[-1] <= len(data_shape) else None


def _has_wrong_updates_shape(node: Node, context: ValidationContext) -> bool:
    if not (operands := _get_scatter_operands(node, context)):
        return False
    data_shape, indices = operands
    expected_shape = indices.shape[:-1] + data_shape[indices.shape[-1] :]
    return context.get_input_shape(node, 2) not in (None, expected_shape)


def _has_repeated_scatter_index(node: Node, context: ValidationContext) -> bool:
    """Without a reduction, the order of two updates to one element is unspecified."""
    if node.attrs.get("reduction", "none") != "none" or not (operands := _get_scatter_operands(node, context)):
        return False
    data_shape, indices = operands
    tuple_length = indices.shape[-1]
    non_negative_indices = indices.reshape(-1, tuple_length) % np.maximum(data_shape[:tuple_length], 1)
    return len(np.unique(non_negative_indices, axis=0)) != len(non_negative_indices)


def _has_repeated_element_index(node: Node, context: ValidationContext) -> bool:
    """Two updates can have the same target only if they differ in nothing but their index along `axis`."""
    data_shape, indices = context.get_input_shape(node, 0), context.get_input_value(node, 1)
    if node.attrs.get("reduction", "none") != "none" or not data_shape or indices is None:
        return False
    axis = node.attrs.get("axis", 0)
    if indices.ndim != len(data_shape) or not -indices.ndim <= axis < indices.ndim:
        return False
    sorted_indices = np.sort(indices % max(data_shape[axis], 1), axis)
    return bool((np.diff(sorted_indices, axis=axis) == 0).any())


def _has_empty_distribution(node: Node, context: ValidationContext) -> bool:
    return bool(node.attrs.get("scale", 1) <= 0 or node.attrs.get("low", 0) > node.attrs.get("high", 1))


def _has_size_below_minimum(node: Node, context: ValidationContext) -> bool:
    """Inference copies a negative size into the output shape, while a runtime may treat it as 0."""
    input_index, minimum = SIZE_INPUTS[node.op]
    sizes = context.get_input_value(node, input_index)
    return sizes is not None and bool((sizes < minimum).any())


def _has_ratio_out_of_range(node: Node, context: ValidationContext) -> bool:
    ratio = context.get_option(node, "ratio")
    return isinstance(ratio, float) and not 0 <= ratio < 1


def _has_repeated_key(node: Node, context: ValidationContext) -> bool:
    key_lists = (np.ravel(value).tolist() for name, value in node.attrs.items() if name.startswith("keys_"))
    return any(len(set(keys)) != len(keys) for keys in key_lists)


RULES = (
    ValidityRule(ValidityReason.NEGATIVE_INDEX_NOT_IN_THIS_OPSET, ["Gather"], _has_unavailable_negative_index),
    ValidityRule(ValidityReason.UPDATES_DO_NOT_MATCH_INDICES, ["ScatterND"], _has_wrong_updates_shape),
    ValidityRule(ValidityReason.INDEX_REPEATED, ["ScatterND"], _has_repeated_scatter_index),
    ValidityRule(ValidityReason.INDEX_REPEATED, ["Scatter", "ScatterElements"], _has_repeated_element_index),
    ValidityRule(ValidityReason.SCALE_NOT_POSITIVE, RANDOM, _has_empty_distribution),
    ValidityRule(ValidityReason.SIZE_OUT_OF_RANGE, SIZE_INPUTS, _has_size_below_minimum),
    ValidityRule(ValidityReason.RATIO_OUT_OF_RANGE, ["Dropout"], _has_ratio_out_of_range),
    ValidityRule(ValidityReason.KEY_REPEATED, ["LabelEncoder"], _has_repeated_key),
)
