"""Features of the element types and values of tensors."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...programs import dtypes, edits
from ...programs.edits import Edit
from ...programs.operators import LINEAR_OPERATORS, QUANTIZERS
from ...programs.program import Array, DType, Node, Program
from .constants import MASK_FILL_VALUE
from .feature import (
    Feature,
    GraphIndex,
    Specificity,
    Substitute,
    create_value_edit,
    get_quantized_name,
    round_for_display,
)
from .keys import FEATURE_TEXTS, FeatureKey

UINT8, INT8 = np.dtype("uint8"), np.dtype("int8")
# A tensor has extreme values if its largest magnitude is outside this range, and is not zero.
MIN_TYPICAL_MAGNITUDE, MAX_TYPICAL_MAGNITUDE = 0.02, 100
# The standard deviation of the normal values that replace extreme ones.
REPLACEMENT_DEVIATION = 1.5
# Larger tensors are not inspected, because reading a stored weight loads it into memory.
MAX_INSPECTED_ELEMENTS = 1 << 16


def extract_dtype_features(graph_index: GraphIndex) -> Iterator[Feature]:
    """Yield features for each element type other than float32 for data, and other than uint8 for quantized data."""
    types, fixed_type_names = graph_index.types, _get_fixed_type_names(graph_index)
    quantized_dtypes = {types[name].dtype for name in _get_quantized_names(graph_index) if name in types}
    data_dtypes = {
        tensor_type.dtype
        for name, tensor_type in types.items()
        if name not in fixed_type_names and (name in graph_index.consumers or name in graph_index.producers)
    }
    for dtype in sorted(data_dtypes, key=str):
        if dtype in quantized_dtypes:
            yield from _extract_quantized_dtype_features(dtype)
        else:
            yield from _extract_data_dtype_features(dtype, fixed_type_names)


def _get_quantized_names(graph_index: GraphIndex) -> set[str]:
    return {get_quantized_name(node) for node in graph_index.nodes if node.op in QUANTIZERS}


def _get_fixed_type_names(graph_index: GraphIndex) -> set[str]:
    """Return the values whose role requires an integer type, so that their type is not a feature."""
    names = set(graph_index.shape_operands)
    for node in graph_index.nodes:
        if node.op.startswith(("Gather", "Scatter")):
            names.add(node.get_input(1))
        elif node.op in ("MatMulInteger", "ConvInteger"):
            names.update(node.inputs)
        elif node.op in ("Conv", "ConvTranspose", "Gemm"):
            # A quantized bias and its zero point are always int32.
            bias_producer = graph_index.producers.get(node.get_input(2))
            if bias_producer and bias_producer.op in QUANTIZERS:
                names.update(bias_producer.inputs[::2])
    return names


def _extract_quantized_dtype_features(dtype: DType) -> Iterator[Feature]:
    if dtype == UINT8:
        return
    edit = _create_dtype_edit(dtype, UINT8)
    specificity = Specificity.MEDIUM if dtype == INT8 else Specificity.HIGH
    yield Feature(FeatureKey.QUANTIZED_TYPE, edit, specificity, arguments=(dtype.name,))
    # The conversion to uint8 clips negative values. If the failure needs those, this edit keeps them.
    fallback_edit = _shift_int8_to_uint8 if dtype == INT8 else _create_dtype_edit(dtype, INT8)
    yield Feature(FeatureKey.OTHER_QUANTIZED_TYPE, fallback_edit)


def _extract_data_dtype_features(dtype: DType, fixed_type_names: set[str]) -> Iterator[Feature]:
    if dtype == dtypes.STRING:
        yield Feature(FeatureKey.DATA_TYPE, _convert_strings_to_numbers, arguments=("string",))
    elif dtype != dtypes.FLOAT32:
        edit = _create_dtype_edit(dtype, dtypes.FLOAT32, fixed_type_names)
        # Many passes are wrong for every type but float32.
        identity = FEATURE_TEXTS[FeatureKey.DATA_TYPE].format(dtypes.FLOAT64.name)
        substitute = Substitute(identity, _create_dtype_edit(dtype, dtypes.FLOAT64, fixed_type_names))
        # Runtimes insert Casts around operators on 16-bit floats, so those types have bugs of their own.
        is_half_precision = dtypes.is_float(dtype) and not dtypes.is_wide_float(dtype)
        yield Feature(
            FeatureKey.DATA_TYPE, edit, arguments=(dtype.name,), substitute=None if is_half_precision else substitute
        )


def extract_index_type_features(graph_index: GraphIndex) -> Iterator[Feature]:
    int32_tensors = {name: value for name, value in graph_index.inputs_and_weights.items() if value.dtype == np.int32}
    if not int32_tensors:
        return
    fixed_type_names = _get_fixed_type_names(graph_index)
    index_names = fixed_type_names - _get_quantized_names(graph_index) - graph_index.quantization_parameters
    for name, value in int32_tensors.items():
        if name in index_names:
            edit = _create_dtype_edit(value.dtype, dtypes.INT64, graph_index.types.keys() - fixed_type_names)
            yield Feature(FeatureKey.INT32_INDICES, edit, Specificity.MEDIUM)


def _create_dtype_edit(old: DType, new: DType, excluded_names: set[str] | None = None) -> Edit:
    return partial(edits.convert_dtype, old=old, new=new, excluded_names=excluded_names or ())


def _shift_int8_to_uint8(program: Program) -> None:
    """Add 128 to the data and to the zero points, which leaves every dequantized value unchanged."""
    for name, value in program.get_inputs_and_weights().items():
        if value.dtype == INT8:
            edits.set_tensor_value(program, name, (value.astype(int) + 128).astype(UINT8))


def _convert_strings_to_numbers(program: Program) -> None:
    """Replace each string with its index among the sorted distinct strings of its tensor."""
    for name, value in program.get_inputs_and_weights().items():
        if value.dtype == dtypes.STRING:
            edits.set_tensor_value(program, name, np.unique(value, return_inverse=True)[1].astype(dtypes.FLOAT32))
    edits.convert_dtype(program, dtypes.STRING, dtypes.FLOAT32)


def extract_value_features(graph_index: GraphIndex) -> Iterator[Feature]:
    rng, has_softmax = np.random.default_rng(0), any(node.op == "Softmax" for node in graph_index.nodes)
    for name, value in graph_index.data_tensors.items():
        if value.dtype.kind != "f" or not 0 < value.size <= MAX_INSPECTED_ELEMENTS or name not in graph_index.consumers:
            continue
        consumer = graph_index.consumers[name][0]
        is_mask_fill = has_softmax and value.size == 1 and value.item() == MASK_FILL_VALUE
        if _has_extreme_values(value, consumer) and not is_mask_fill:
            samples = rng.standard_normal(value.shape)
            # A single element may be an epsilon or a divisor, so it stays positive.
            replacement = (np.abs(samples) if value.size == 1 else samples) * REPLACEMENT_DEVIATION
            edit = create_value_edit(name, np.asarray(replacement).astype(value.dtype))
            magnitude = round_for_display(float(np.abs(value).max()))
            yield Feature(FeatureKey.EXTREME_VALUES, edit, Specificity.LOW, value=magnitude)
        if consumer.op == "Pow" and consumer.inputs[1] == name and (value != 2).any():
            yield Feature(FeatureKey.EXPONENT_IS_NOT_TWO, create_value_edit(name, np.full_like(value, 2)))


def _has_extreme_values(value: Array, consumer: Node) -> bool:
    if not np.isfinite(value).all():
        return True
    max_magnitude = float(np.abs(value).max())
    # One small element is typically an epsilon or a factor, unless it is a weight matrix that was reduced to 1x1.
    may_be_small = value.size == 1 and consumer.op not in LINEAR_OPERATORS
    return max_magnitude > MAX_TYPICAL_MAGNITUDE or (0 < max_magnitude < MIN_TYPICAL_MAGNITUDE and not may_be_small)
