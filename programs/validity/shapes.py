"""Rules for the operators that change a shape: Concat, Split, Reshape, Pad and Resize."""

import math

import numpy as np

from ..program import Node, get_static_shape
from .reasons import ValidityReason
from .rule import ValidationContext, ValidityRule

SPLIT_NUM_OUTPUTS_OPSET = 18


def _has_mismatched_concat_shapes(node: Node, context: ValidationContext) -> bool:
    """onnxruntime does not check the other dimensions of an empty operand."""
    axis = node.attrs.get("axis", 0)
    other_dimensions = set()
    for input_index in range(len(node.inputs)):
        if shape := context.get_input_shape(node, input_index):
            axis_index = axis % len(shape)
            other_dimensions.add(shape[:axis_index] + shape[axis_index + 1 :])
    return len(other_dimensions) > 1


def _has_ambiguous_split(node: Node, context: ValidationContext) -> bool:
    """Exactly one of `split` and `num_outputs` is required. Inference checks this only for a known input shape."""
    return context.opset >= SPLIT_NUM_OUTPUTS_OPSET and bool(node.get_input(1)) == ("num_outputs" in node.attrs)


def _has_wrong_split_size_count(node: Node, context: ValidationContext) -> bool:
    """Inference checks this only if the sizes are constant."""
    sizes = context.get_input_value(node, 1)
    return sizes is not None and sizes.shape != (len(node.outputs),)


def _changes_element_count(node: Node, context: ValidationContext) -> bool:
    input_shape, output_shape = context.get_input_shape(node, 0), get_static_shape(context.get_output_dims(node))
    return input_shape is not None and output_shape is not None and math.prod(input_shape) != math.prod(output_shape)


def _has_ambiguous_target_shape(node: Node, context: ValidationContext) -> bool:
    """With `allowzero` a 0 is a literal size, and then no unique size solves for a -1."""
    target_shape = context.get_input_value(node, 1) if node.attrs.get("allowzero") else None
    return target_shape is not None and 0 in target_shape and -1 in target_shape


def _has_oversized_pads(node: Node, context: ValidationContext) -> bool:
    """Negative pads cannot remove more than an axis has, and the other modes need elements to copy."""
    input_shape, pads = context.get_input_shape(node, 0), context.get_option(node, "pads")
    if input_shape is None or not isinstance(pads, list):
        return False
    mode = node.attrs.get("mode", "constant")
    axes = context.get_option(node, "axes") or range(len(input_shape))
    for axis, pad_begin, pad_end in zip(axes, pads, pads[len(pads) // 2 :]):
        cropped_size = input_shape[axis] + min(pad_begin, 0) + min(pad_end, 0) if axis < len(input_shape) else 0
        # Runtimes reflect only once, and reflection does not repeat the edge element.
        maximum_pad = max(cropped_size - 1, 0) if mode == "reflect" or not cropped_size else math.inf
        if cropped_size < 0 or (mode != "constant" and max(pad_begin, pad_end) > maximum_pad):
            return True
    return False


def _has_aspect_ratio_policy_without_sizes(node: Node, context: ValidationContext) -> bool:
    return node.attrs.get("keep_aspect_ratio_policy", "stretch") != "stretch" and not node.get_input(3)


def _has_non_positive_scale(node: Node, context: ValidationContext) -> bool:
    scales = context.get_option(node, "scales")
    return isinstance(scales, list) and not all(0 < scale < math.inf for scale in np.ravel(scales))


def _resizes_empty_tensor(node: Node, context: ValidationContext) -> bool:
    return 0 in (context.get_input_dims(node, 0) or ()) or 0 in (context.get_output_dims(node) or ())


RULES = (
    ValidityRule(ValidityReason.TYPES_OR_SHAPES_DISAGREE, ["Concat"], _has_mismatched_concat_shapes),
    ValidityRule(ValidityReason.SPLIT_NEEDS_SIZES_OR_A_COUNT, ["Split"], _has_ambiguous_split),
    ValidityRule(ValidityReason.SPLIT_NEEDS_A_SIZE_FOR_EACH_PART, ["Split"], _has_wrong_split_size_count),
    ValidityRule(ValidityReason.RESHAPE_CHANGES_ELEMENT_COUNT, ["Reshape"], _changes_element_count),
    ValidityRule(ValidityReason.RESHAPE_IS_AMBIGUOUS, ["Reshape"], _has_ambiguous_target_shape),
    ValidityRule(ValidityReason.PADS_EXCEED_THE_INPUT, ["Pad"], _has_oversized_pads),
    ValidityRule(ValidityReason.ASPECT_RATIO_POLICY_WITHOUT_SIZES, ["Resize"], _has_aspect_ratio_policy_without_sizes),
    ValidityRule(ValidityReason.SCALE_NOT_POSITIVE, ["Resize"], _has_non_positive_scale),
    ValidityRule(ValidityReason.RESIZES_NO_ELEMENTS, ["Resize"], _resizes_empty_tensor),
)
