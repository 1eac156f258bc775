"""Mutations of quantization parameters, away from one positive scale and an 8-bit zero point."""

import math
from functools import cache

import numpy as np

from ...programs import dtypes, edits, schemas, signatures
from ...programs.operators import QUANTIZERS
from ...programs.program import Array, DType, Node
from ..builder import Builder
from ..quantization import draw_quantization
from .candidates import get_float_node_outputs, get_node_inputs
from .graph_edits import declare_output_ranks, insert_after, replace_operand
from .mutation import pick_candidate, register_mutation, require_applicable

# Input indices of QuantizeLinear and DequantizeLinear.
SCALE_INDEX = 1
ZERO_POINT_INDEX = 2

# Far more kernels and passes support integers than the many 4-bit to 8-bit float types.
INTEGER_TYPE_WEIGHT = 4
VENDOR_DOMAIN = "com.microsoft"
# The standard quantizers have no `axis` in these opsets, which is one reason why tools write the vendor's instead.
PER_TENSOR_OPSETS = (12, 11, 10)


@cache
def _get_quantized_type_opsets(max_opset: int) -> dict[DType, int]:
    """Map each type that DequantizeLinear accepts to the first opset in which it does."""
    first_opsets: dict[DType, int] = {}
    for opset in range(max_opset + 1):
        if schemas.has_schema("DequantizeLinear", opset):
            for dtype in signatures.get_signature("DequantizeLinear", opset).inputs[0].dtypes:
                first_opsets.setdefault(dtype, opset)
    return first_opsets


def _draw_quantizer_group(builder: Builder) -> list[Node]:
    """Draw QuantizeLinear and DequantizeLinear nodes that share either a scale or a quantized tensor."""
    arrays = builder.program.get_inputs_and_weights()
    quantizers = [
        node
        for node in builder.program.nodes
        if node.op in QUANTIZERS and all(name in arrays for name in node.inputs[SCALE_INDEX:] if name)
    ]
    node = pick_candidate(builder, quantizers)
    if builder.one_in(2):
        return [other for other in quantizers if other.inputs[SCALE_INDEX] == node.inputs[SCALE_INDEX]]
    quantized_name = node.outputs[0] if node.op == "QuantizeLinear" else node.inputs[0]
    return [other for other in quantizers if quantized_name in (other.inputs[0], other.outputs[0])]


def _get_parameter(builder: Builder, nodes: list[Node], input_index: int) -> Array:
    """Return the scale or zero point of the first of `nodes`."""
    name = nodes[0].get_input(input_index)
    require_applicable(name, "the parameter is omitted")
    array = builder.program.get_inputs_and_weights()[name]
    require_applicable(array.size, "the parameter is empty")
    return array


def _set_parameter(builder: Builder, nodes: list[Node], input_index: int, array: Array) -> None:
    """Give all `nodes` one new scale or zero point."""
    replace_operand(builder, nodes[0], input_index, array)
    for node in nodes:
        schemas.set_input(node, input_index, nodes[0].inputs[input_index])


def _multiply_scale(builder: Builder, factors: tuple[float, ...]) -> None:
    nodes = _draw_quantizer_group(builder)
    scale = _get_parameter(builder, nodes, SCALE_INDEX)
    _set_parameter(builder, nodes, SCALE_INDEX, np.asarray(scale * builder.pick(factors)).astype(scale.dtype))


@register_mutation(key="unusual-scale", weight=5)
def change_scale(builder: Builder) -> None:
    """Make a scale negative, large, or different from the scales of adjacent nodes."""
    _multiply_scale(builder, (-1, 2, -1, 0.37, 30))


@register_mutation(key="tiny-scale", weight=4)
def shrink_scale(builder: Builder) -> None:
    """Make a scale tiny, as calibration does for a nearly constant tensor."""
    _multiply_scale(builder, (1e-3, 1e-9, 1e-9))


@register_mutation(key="another-zero-point", weight=2)
def change_zero_point(builder: Builder) -> None:
    """Omit a zero point, or set it to 0, 3 or a limit of its dtype."""
    nodes = _draw_quantizer_group(builder)
    zero_point = _get_parameter(builder, nodes, ZERO_POINT_INDEX)
    if builder.one_in(2):
        for node in nodes:
            schemas.set_input(node, ZERO_POINT_INDEX, "")
            if node.op == "QuantizeLinear" and builder.opset >= 21:
                node.attrs["output_dtype"] = dtypes.to_onnx_type(zero_point.dtype)
    else:
        value = builder.pick((0, 3, *dtypes.get_limits(zero_point.dtype)))
        _set_parameter(builder, nodes, ZERO_POINT_INDEX, np.full(zero_point.shape, value).astype(zero_point.dtype))


@register_mutation(key="per-axis", weight=5)
def quantize_per_axis(builder: Builder) -> None:
    """Use one scale per element of an axis, or per block of an axis."""
    nodes = _draw_quantizer_group(builder)
    shape = builder[nodes[0].inputs[0]].shape
    scale = _get_parameter(builder, nodes, SCALE_INDEX)
    require_applicable(shape, "the quantized tensor is a scalar")
    axis = builder.axis(len(shape))
    block_size = builder.pick((2, 1, 16)) if builder.opset >= 21 and builder.one_in(2) else None
    if block_size:
        parameter_shape = list(shape)
        parameter_shape[axis] = math.ceil(shape[axis] / block_size)
    else:
        parameter_shape = [shape[axis]]
    scales = builder.draw_values(parameter_shape, scale.dtype, (0.5, 2)) * scale.flat[0]
    _set_parameter(builder, nodes, SCALE_INDEX, scales)
    if nodes[0].get_input(ZERO_POINT_INDEX):
        zero_points = np.resize(_get_parameter(builder, nodes, ZERO_POINT_INDEX), parameter_shape)
        _set_parameter(builder, nodes, ZERO_POINT_INDEX, zero_points)
    for node in nodes:
        node.attrs.pop("block_size", None)
        node.attrs["axis"] = axis
        if block_size:
            node.attrs["block_size"] = block_size
    # If another axis has the same size, one node can apply the same scales along it and remain valid.
    equal_axes = [other for other, size in enumerate(shape) if size == shape[axis] and other != axis % len(shape)]
    if equal_axes and not block_size and len(nodes) > 1 and builder.one_in(2):
        other_axis = builder.pick(equal_axes)
        builder.pick(nodes).attrs["axis"] = other_axis


@register_mutation(key="quantized-type", weight=5)
def change_quantized_dtype(builder: Builder) -> None:
    """Change a quantized dtype, for one group of nodes or for the whole program. The opset is raised if it lacks it."""
    program = builder.program
    nodes = _draw_quantizer_group(builder)
    old_dtype = _get_parameter(builder, nodes, ZERO_POINT_INDEX).dtype
    first_opsets = _get_quantized_type_opsets(builder.opset if program.functions else builder.max_opset)
    other_dtypes = [dtype for dtype in first_opsets if dtype != old_dtype]
    integer_dtypes = list(filter(dtypes.is_integer, other_dtypes))
    new_dtype = pick_candidate(builder, integer_dtypes * (INTEGER_TYPE_WEIGHT - 1) + other_dtypes)
    unchanged_names = set()
    if not builder.one_in(2):
        group_names = {name for node in nodes for name in (node.inputs[0], node.get_input(ZERO_POINT_INDEX))}
        unchanged_names = set(program.get_inputs_and_weights()) - group_names
    edits.convert_dtype(program, old_dtype, new_dtype, unchanged_names)
    # ONNX requires the zero point of int32 and float8 tensors to be 0.
    if new_dtype == np.int32 or dtypes.is_float(new_dtype):
        zero_point_names = {node.get_input(ZERO_POINT_INDEX) for node in program.nodes if node.op in QUANTIZERS}
        for name, array in program.get_inputs_and_weights().items():
            if name in zero_point_names and array.dtype == new_dtype:
                edits.set_tensor_value(program, name, np.zeros(array.shape, new_dtype))
    if first_opsets[new_dtype] > builder.opset:
        edits.convert_opset(program, first_opsets[new_dtype])


@register_mutation(key="vendor-quantizers", weight=2)
def use_vendor_quantizers(builder: Builder) -> None:
    """Move the quantizers to the com.microsoft domain, as onnxruntime's quantization tool can write them."""
    program, types = builder.program, builder.types
    nodes = [node for node in program.nodes if node.op in QUANTIZERS and not node.domain]
    require_applicable(nodes, "the program has no standard quantizer")
    declare_output_ranks(builder)
    for node in nodes if not builder.one_in(4) else [builder.pick(nodes)]:
        require_applicable(node.attrs.keys() <= {"axis"} and node.outputs[0] in types, "the vendor has no equivalent")
        node.domain = VENDOR_DOMAIN
        program.type_hints[node.outputs[0]] = types[node.outputs[0]].with_unknown_dims()
    if builder.one_in(3) and not program.functions:
        edits.convert_opset(program, min(builder.opset, builder.pick(PER_TENSOR_OPSETS)))


@register_mutation(key="half-scale", weight=3)
def convert_scales_to_float16(builder: Builder) -> None:
    """Convert the scale of a DequantizeLinear to float16, along with the float operands of all nodes downstream."""
    program = builder.program
    dequantizer = pick_candidate(builder, [node for node in program.nodes if node.op == "DequantizeLinear"])
    downstream_names = edits.get_dependent_values(program, dequantizer.outputs)
    arrays = program.get_inputs_and_weights()
    for node, input_index, name in get_node_inputs(program):
        if node.outputs[0] in downstream_names and name in arrays and arrays[name].dtype == dtypes.FLOAT32:
            replace_operand(builder, node, input_index, arrays[name].astype(dtypes.FLOAT16))


@register_mutation(key="quantized-around", weight=2)
def insert_qdq_pairs(builder: Builder) -> None:
    """Insert a QuantizeLinear and DequantizeLinear pair after a node, and usually before its inputs too."""
    require_applicable(builder.opset >= 10, "QuantizeLinear needs opset 10")
    types = builder.types
    output_names = [name for name in get_float_node_outputs(builder) if types[name].dtype == dtypes.FLOAT32]
    output_name = pick_candidate(builder, output_names)
    node = builder.program.get_producers()[output_name]
    quantization = draw_quantization(builder)
    require_applicable(node.op not in QUANTIZERS, "the node is already a quantization operator")
    # Resize's float inputs include its scales, which must stay exact.
    if not builder.one_in(3) and node.op != "Resize":
        for input_index, name in enumerate(node.inputs):
            if name in types and types[name].dtype == dtypes.FLOAT32 and types[name].dims:
                node.inputs[input_index] = quantization.fake_quantize(builder[name]).name
    if not builder.one_in(2):
        quantization = draw_quantization(builder, quantization.dtype)
    insert_after(builder, output_name, quantization.fake_quantize)
