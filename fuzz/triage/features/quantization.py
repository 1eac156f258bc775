"""Features of scales and zero points."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...programs import edits
from ...programs.edits import Edit
from ...programs.errors import NotApplicableError
from ...programs.operators import QUANTIZERS
from ...programs.program import Array, Node, Program
from .attributes import create_option_feature
from .feature import (
    Feature,
    GraphIndex,
    Specificity,
    apply_edits,
    create_value_edit,
    get_quantized_name,
    round_for_display,
    set_option,
)
from .keys import FeatureKey

# Below this scale, 8 bits cover a narrower range than the values of any real layer.
TINY_SCALE_THRESHOLD = 2e-4
TYPICAL_SCALE = 0.01


def extract_bias_scale_features(graph_index: GraphIndex) -> Iterator[Feature]:
    """Quantized kernels assume that the scale of a bias is the input scale times the weight scale."""
    tensors = graph_index.inputs_and_weights
    for node in graph_index.nodes:
        if node.op not in ("Conv", "Gemm"):
            continue
        producers = [graph_index.producers.get(name) for name in node.inputs]
        scale_names = [producer.inputs[1] for producer in producers if producer and producer.op == "DequantizeLinear"]
        if len(scale_names) != 3 or not all(name in tensors for name in scale_names):
            continue
        input_scale, weight_scale, bias_scale = (tensors[name] for name in scale_names)
        if input_scale.ndim or weight_scale.shape != bias_scale.shape:
            continue
        expected_scale = input_scale * weight_scale
        if not np.allclose(expected_scale, bias_scale, atol=0):
            yield Feature(FeatureKey.MISMATCHED_BIAS_SCALE, create_value_edit(scale_names[2], expected_scale))


def extract_quantizer_features(graph_index: GraphIndex) -> Iterator[Feature]:
    """Yield the features of each QuantizeLinear and DequantizeLinear whose scale is an input or a weight."""
    for node_index, node in enumerate(graph_index.nodes):
        scale = graph_index.inputs_and_weights.get(node.inputs[1]) if node.op in QUANTIZERS else None
        if scale is not None and scale.size:
            yield from _extract_granularity_features(graph_index, node_index, scale)
            yield from _extract_scale_value_features(graph_index, node, scale)
            yield from _extract_zero_point_features(graph_index, node_index, scale)


def _extract_granularity_features(graph_index: GraphIndex, node_index: int, scale: Array) -> Iterator[Feature]:
    node = graph_index.nodes[node_index]
    if not scale.ndim:
        if "axis" in node.attrs:
            edit = partial(set_option, node_index, "axis", None)
            yield Feature(FeatureKey.AXIS_WITH_SCALAR_SCALE, edit, Specificity.MEDIUM)
        return
    yield Feature(FeatureKey.PER_AXIS_SCALES, partial(_convert_to_per_tensor, node.inputs[1]))
    if node.attrs.get("block_size"):
        for axis in range(scale.ndim):
            edit = partial(_convert_to_per_axis, graph_index, node_index, axis)
            yield create_option_feature(node, "block_size", node.attrs["block_size"], edit, Specificity.MEDIUM)


def _extract_scale_value_features(graph_index: GraphIndex, node: Node, scale: Array) -> Iterator[Feature]:
    if (scale < 0).any():
        yield Feature(FeatureKey.NEGATIVE_SCALE, create_value_edit(node.inputs[1], np.abs(scale)))
    # An int32 tensor is a bias, whose scale is normally tiny because it is the product of two scales.
    input_type = graph_index.types.get(node.inputs[0])
    if np.abs(scale).max() < TINY_SCALE_THRESHOLD and not (input_type and input_type.dtype == np.int32):
        magnitude = round_for_display(float(np.abs(scale).max()))
        yield Feature(FeatureKey.TINY_SCALE, _create_rescaling_edit(graph_index), Specificity.LOW, value=magnitude)


def _extract_zero_point_features(graph_index: GraphIndex, node_index: int, scale: Array) -> Iterator[Feature]:
    node = graph_index.nodes[node_index]
    quantized_type = graph_index.types.get(get_quantized_name(node))
    input_names = graph_index.get_schema(node).inputs
    if not node.get_input(2) and quantized_type and input_names:
        zero_point = np.zeros(scale.shape, quantized_type.dtype)
        yield Feature(FeatureKey.OMITTED_ZERO_POINT, partial(set_option, node_index, input_names[2], zero_point))


def _create_rescaling_edit(graph_index: GraphIndex) -> Edit:
    """Return an edit that multiplies each tiny scale tensor so that its largest magnitude is TYPICAL_SCALE."""
    steps = []
    for name, value in graph_index.inputs_and_weights.items():
        if name not in graph_index.quantization_parameters or value.dtype.kind != "f" or not value.size:
            continue
        max_magnitude = np.abs(value).max()
        if 0 < max_magnitude < TINY_SCALE_THRESHOLD:
            rescaled = np.asarray(value.astype(float) * (TYPICAL_SCALE / float(max_magnitude)))
            steps.append(create_value_edit(name, rescaled.astype(value.dtype)))
    return partial(apply_edits, steps)


def _transform_parameters(program: Program, quantizer: Node, transform: Callable[[Array], Array]) -> None:
    """Give `quantizer` new constants for its scale and zero point, so that other consumers are not affected."""
    tensors = program.get_inputs_and_weights()
    for input_index, name in enumerate(quantizer.inputs[1:], 1):
        if name not in tensors:
            continue
        if not tensors[name].size:
            raise NotApplicableError(f"the quantization parameter {name!r} is empty")
        quantizer.inputs[input_index] = edits.add_constant(program, transform(tensors[name]))


def _convert_to_per_tensor(scale_name: str, program: Program) -> None:
    """Keep only the first scale and zero point in each quantizer that uses `scale_name`."""
    for node in program.list_all_nodes():
        if node.op in QUANTIZERS and node.inputs[1] == scale_name:
            node.attrs = {key: value for key, value in node.attrs.items() if key not in ("axis", "block_size")}
            _transform_parameters(program, node, lambda value: np.asarray(value.flat[0]))


def _convert_to_per_axis(graph_index: GraphIndex, node_index: int, axis: int, program: Program) -> None:
    """Replace blocked quantization with one scale and zero point for each index along `axis`."""
    node = program.list_all_nodes()[node_index]
    block_size, blocked_axis = node.attrs.pop("block_size"), node.attrs.get("axis", 1)
    node.attrs["axis"] = axis
    input_type = graph_index.types.get(node.inputs[0])
    if input_type is None:
        raise NotApplicableError(f"the type of {node.inputs[0]!r} is unknown")
    axis_size = input_type.shape[axis] if input_type.shape else None

    def select_vector(parameter: Array) -> Array:
        vector = np.moveaxis(parameter, axis, 0).reshape(parameter.shape[axis], -1)[:, 0]
        if blocked_axis % parameter.ndim == axis:
            vector = vector.repeat(block_size)
        # The last block may be incomplete.
        return vector[:axis_size]

    _transform_parameters(program, node, select_vector)
