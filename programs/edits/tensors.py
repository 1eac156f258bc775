"""Edits of the values, element types and sizes of inputs and weights."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import dtypes, schemas
from ..errors import NotApplicableError
from ..operators import QUANTIZERS
from ..program import Array, DType, Program, TensorType
from .dataflow import generate_unique_names

# Formal input names, from the operator schemas, of the operands that describe a shape or an axis.
SHAPE_INPUT_NAMES = frozenset((
    "shape", "axes", "axis", "starts", "ends", "steps", "pads", "split", "repeats", "scales", "sizes", "roi", "K",
    "size", "depth", "image_shape", "block_shape", "output_shape", "dft_length", "frame_length", "frame_step",
    "num_mel_bins",
))  # fmt: skip
# Attributes whose value is a TensorProto.DataType.
DTYPE_ATTRIBUTES = ("to", "dtype", "output_dtype")
# The int64 maximum rounds up in float64, and the conversion back would overflow. This bound is exact in both types.
MAX_CONVERTED_MAGNITUDE = 2.0**62


def add_constant(program: Program, value: Any) -> str:
    """Add an initializer and return its name. An array keeps its dtype; numbers and lists become float32 or int64."""
    array, name = np.asarray(value), next(generate_unique_names(program, "c"))
    if not isinstance(value, np.ndarray):
        array = array.astype(dtypes.FLOAT32 if dtypes.is_float(array.dtype) and array.size else dtypes.INT64)
    program.weights[name] = array
    return name


def set_tensor_value(program: Program, name: str, value: Array) -> None:
    """Set the value of the input, weight or Constant node `name`.

    An overridden initializer keeps its own default elements, converted to the shape and dtype of `value`.
    """
    value = np.asarray(value)
    if name in program.inputs:
        if value.shape != program.inputs[name].shape:
            _update_symbolic_dims(program, name, value)
        program.inputs[name] = value
    for graph in program.get_graphs():
        for node in graph.nodes:
            if node.op == "Constant" and node.outputs == [name]:
                node.attrs = {"value": value}
        if (default := graph.weights.get(name)) is not None:
            keeps_default = name in program.inputs and default.size
            graph.weights[name] = np.resize(default, value.shape).astype(value.dtype) if keeps_default else value


def _update_symbolic_dims(program: Program, name: str, value: Array) -> None:
    """Update the static dimensions of an input. If `value` has another rank, every dimension becomes static."""
    dims = program.symbolic_dims.pop(name, None)
    if dims and len(dims) == value.ndim:
        program.symbolic_dims[name] = tuple(
            size if isinstance(dim, int) else dim for dim, size in zip(dims, value.shape)
        )


def convert_dtype(program: Program, old: DType, new: DType, excluded_names: Iterable[str] = ()) -> None:
    """Replace the element type `old` with `new` in tensors, attributes and type hints.

    The tensors in `excluded_names` keep their type.
    """
    excluded_names = set(excluded_names)
    for tensors in (program.inputs, *(graph.weights for graph in program.get_graphs())):
        for name, value in tensors.items():
            if value.dtype == old and name not in excluded_names:
                tensors[name] = _convert_array(value, new)
    for node in program.list_all_nodes():
        for key, value in node.attrs.items():
            if key in DTYPE_ATTRIBUTES and value == dtypes.to_onnx_type(old):
                node.attrs[key] = dtypes.to_onnx_type(new)
            elif isinstance(value, np.ndarray) and value.dtype == old and node.outputs[0] not in excluded_names:
                node.attrs[key] = _convert_array(value, new)
    program.type_hints = {
        name: TensorType(new, hint.dims) if hint.dtype == old else hint for name, hint in program.type_hints.items()
    }


def _convert_array(value: Array, dtype: DType) -> Array:
    if value.dtype == dtypes.STRING:
        try:
            value = value.astype(float)
        except ValueError:
            raise NotApplicableError(f"a string tensor cannot be converted to {dtype.name}") from None
    elif dtypes.is_float(value.dtype) and dtypes.is_integer(dtype):
        # Round away from zero, so that a divisor or a scale does not become zero.
        finite = np.nan_to_num(value.astype(float))
        value = np.sign(finite) * np.ceil(np.abs(finite))
        if dtypes.get_limits(dtype)[0] == 0:
            value = np.abs(value)
    if dtypes.is_integer(dtype) or not dtypes.is_native(dtype):
        minimum, maximum = dtypes.get_limits(dtype)
        minimum, maximum = max(minimum, -MAX_CONVERTED_MAGNITUDE), min(maximum, MAX_CONVERTED_MAGNITUDE)
        value = np.clip(value.astype(float), minimum, maximum)
    with np.errstate(over="ignore"):
        return np.asarray(value).astype(dtype)


def resize_dimension(program: Program, old: int, new: int) -> None:
    """Change every dimension of size `old` to `new`, so that dimensions that matched each other still match.

    This covers inputs, weights, target shapes such as that of a Reshape, and `group` attributes.
    """
    shape_operands = get_shape_operands(program)
    zero_points = {node.get_input(2) for node in program.list_all_nodes() if node.op in QUANTIZERS}
    for name, value in program.get_inputs_and_weights().items():
        if name in shape_operands:
            if shape_operands[name] in ("Reshape", "Expand", "ConstantOfShape"):
                set_tensor_value(program, name, np.where(value == old, new, value).astype(value.dtype))
        elif old in value.shape:
            shape = tuple(new if size == old else size for size in value.shape)
            if new < old:
                resized = np.array(value[tuple(slice(size) for size in shape)])
            elif name in zero_points and not value.size:
                resized = np.zeros(shape, value.dtype)
            else:
                resized = np.resize(value if value.size else _create_fill_values(value.dtype), shape)
            set_tensor_value(program, name, resized)
    for node in program.list_all_nodes():
        if node.attrs.get("group") == old and new:
            node.attrs["group"] = new


def _create_fill_values(dtype: DType) -> Array:
    """Return small, distinct, nonzero elements for a tensor that was empty."""
    return np.arange(1, 8).astype(str if dtype == dtypes.STRING else dtype).astype(dtype)


def get_shape_operands(program: Program) -> dict[str, str]:
    """Map each value that describes a shape or an axis to the operator of a node that consumes it."""
    return {
        name: node.op
        for node in program.list_all_nodes()
        for input_index, name in enumerate(node.inputs)
        if node.op in ("Range", "ConstantOfShape")
        or schemas.get_schema(node.op, program.opset).get_input_name(input_index) in SHAPE_INPUT_NAMES
    }


def get_data_tensors(program: Program) -> dict[str, Array]:
    """Return the inputs and weights that are not shape operands."""
    shape_operands = get_shape_operands(program)
    return {name: value for name, value in program.get_inputs_and_weights().items() if name not in shape_operands}


def get_fixed_type_operands(program: Program) -> set[str]:
    """Return the operands whose element type is independent of the data's, such as the scales of a Resize."""
    return {
        name
        for node in program.list_all_nodes()
        if node.op in ("Resize", "Upsample", "Dropout")
        for name in node.inputs[1:]
    }
