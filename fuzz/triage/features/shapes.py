"""Features of the shapes of tensors: dynamic and empty dimensions, ranks and broadcasting."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...programs import dtypes, edits
from ...programs.operators import BROADCASTING
from ...programs.program import Array, Dims, Node, Program, get_static_shape
from .feature import Feature, GraphIndex, Specificity, create_value_edit
from .keys import FeatureKey

# The sizes that are tried in this order for an empty dimension. Other operands may allow only one of them.
NON_EMPTY_SIZES = (2, 3, 4, 1, 5)
# Besides the operands of elementwise operators, the inputs from this index on are broadcast.
FIRST_BROADCAST_INDEX = {"LayerNormalization": 1, "Gemm": 2}


def extract_dynamic_dimension_features(graph_index: GraphIndex) -> Iterator[Feature]:
    program, data_tensors = graph_index.program, graph_index.data_tensors
    if any(name in program.inputs for name in program.symbolic_dims):
        yield Feature(FeatureKey.DYNAMIC_DIMENSION, _clear_symbolic_dims, Specificity.MEDIUM, bypasses_guards=True)
    existing_sizes = sorted({size for value in data_tensors.values() for size in value.shape if size > 1})
    # Another operand may require an existing size, but equal sizes can also hide a bug, so add a new one.
    candidate_sizes = [*existing_sizes, max(existing_sizes, default=1) + 1]
    for name, dims in program.symbolic_dims.items():
        if name not in data_tensors:
            continue
        for axis, dim in enumerate(dims):
            if not isinstance(dim, int) and data_tensors[name].shape[axis] == 1:
                for size in candidate_sizes:
                    yield Feature(FeatureKey.DYNAMIC_DIMENSION_OF_ONE, partial(_repeat_dimension, name, axis, size))


def _clear_symbolic_dims(program: Program) -> None:
    program.symbolic_dims.clear()


def _repeat_dimension(name: str, axis: int, count: int, program: Program) -> None:
    """Repeat the input `name` along `axis`, and every input dimension that has the same symbolic name."""
    symbolic_name = program.symbolic_dims[name][axis]
    for input_name in list(program.inputs):
        for input_axis, dim in enumerate(program.symbolic_dims.get(input_name, ())):
            if (input_name, input_axis) == (name, axis) or (symbolic_name and dim == symbolic_name):
                edits.set_tensor_value(program, input_name, program.inputs[input_name].repeat(count, input_axis))


def extract_empty_dimension_features(graph_index: GraphIndex) -> Iterator[Feature]:
    if any(0 in value.shape for value in graph_index.data_tensors.values()):
        for size in NON_EMPTY_SIZES:
            yield Feature(FeatureKey.EMPTY_DIMENSION, partial(edits.resize_dimension, old=0, new=size))


def extract_operand_shape_features(graph_index: GraphIndex) -> Iterator[Feature]:
    """Yield the features of each data tensor's shape, as an operand of its first consumer."""
    for name, value in graph_index.data_tensors.items():
        consumers = graph_index.consumers.get(name)
        if not consumers or not value.size:
            continue
        node, is_input = consumers[0], name in graph_index.program.inputs
        other_name = next((other for other in node.inputs if other != name), "")
        other_dims, output_type = graph_index.get_dims(other_name), graph_index.types.get(node.outputs[0])
        # The edits below can change the rank of a graph input or of a MatMul operand without invalidating the node.
        has_free_rank = is_input or node.op == "MatMul"
        if other_dims is not None and output_type and _is_broadcast_operand(graph_index, node, name):
            yield from _extract_broadcast_features(name, value, other_dims, output_type.dims or ())
            yield from _extract_element_count_features(node.op, name, value, other_dims, output_type.dims or ())
            if not value.ndim and node.inputs[0] == name and is_input and len(consumers) > 1:
                yield Feature(FeatureKey.LOW_RANK_OPERAND, create_value_edit(name, np.resize(value, (2, 2))), value=0)
        elif value.ndim < 2 and has_free_rank and dtypes.is_float(value.dtype):
            yield from _extract_low_rank_features(node, name, value)
        # Expand would add the removed axis again, which is a feature of its own.
        if value.ndim > 2 and has_free_rank and node.op != "Expand":
            yield Feature(
                FeatureKey.HIGH_RANK_OPERAND, create_value_edit(name, value[0]), Specificity.LOW, value=value.ndim
            )


def extract_expand_features(graph_index: GraphIndex) -> Iterator[Feature]:
    """Yield a feature for each Expand that adds axes. Its edit keeps only the axes that the input has."""
    for node in graph_index.nodes:
        if node.op != "Expand" or node.inputs[1] not in graph_index.constants:
            continue
        dims, shape = graph_index.get_dims(node.inputs[0]), graph_index.constants[node.inputs[1]]
        if dims is not None and shape.ndim == 1 and len(shape) > len(dims):
            edit = create_value_edit(node.inputs[1], shape[len(shape) - len(dims) :])
            yield Feature(FeatureKey.OPERAND_EXPANDS_RESULT, edit, is_simplification=False)


def _is_broadcast_operand(graph_index: GraphIndex, node: Node, name: str) -> bool:
    """Return whether `node` broadcasts `name` against its main operand, and `name` is not that operand itself."""
    input_index, value = node.inputs.index(name), graph_index.data_tensors[name]
    if node.op not in BROADCASTING:
        return node.op in FIRST_BROADCAST_INDEX and input_index >= FIRST_BROADCAST_INDEX[node.op]
    return input_index > 0 or name in graph_index.constants or (value.size == 1 and value.ndim != 1)


def _extract_broadcast_features(name: str, value: Array, other_dims: Dims, output_dims: Dims) -> Iterator[Feature]:
    """Yield the features of the axes of `value`, which is broadcast against an operand with `other_dims`."""
    extra_rank, other_shape = value.ndim - len(other_dims), get_static_shape(other_dims)
    if extra_rank > 0:
        yield Feature(FeatureKey.OPERAND_EXPANDS_RESULT, create_value_edit(name, value[0]))
        if extra_rank > 1:
            yield Feature(FeatureKey.OPERAND_EXPANDS_RESULT, create_value_edit(name, value[(0,) * extra_rank]))
    elif value.size > 1 and other_dims != output_dims and other_shape is not None:
        cropped = value[tuple(slice(size) for size in other_shape[-value.ndim :])]
        yield Feature(FeatureKey.OPERAND_ENLARGES_AXIS, create_value_edit(name, cropped))
    elif value.ndim > 1:
        if len(value) == 1:
            key = FeatureKey.LEADING_UNIT_DIMENSIONS
        else:
            key = FeatureKey.MULTI_AXIS_OPERAND if value[0].size > 1 else FeatureKey.TRAILING_UNIT_DIMENSIONS
        yield Feature(key, create_value_edit(name, value[0]), Specificity.MEDIUM)


def _extract_element_count_features(
    op: str, name: str, value: Array, other_dims: Dims, output_dims: Dims
) -> Iterator[Feature]:
    """Yield a feature if the broadcast operand `value` is not a scalar. Its edit keeps only the first element."""
    edit = create_value_edit(name, np.asarray(value.flat[0]))
    if value.shape == (1,) and other_dims:
        yield Feature(FeatureKey.SINGLE_ELEMENT_VECTOR, edit, Specificity.MEDIUM)
    elif value.size > 1 and op == "Pow" and other_dims == output_dims:
        yield Feature(FeatureKey.NON_SCALAR_EXPONENT, edit)
    elif value.size > 1:
        yield Feature(FeatureKey.NON_SCALAR_OPERAND, edit, Specificity.MINIMAL, is_simplification=False)


def _extract_low_rank_features(node: Node, name: str, value: Array) -> Iterator[Feature]:
    """Yield a feature for a scalar or vector in place of a matrix. Its edit adds a second, different row or column."""
    input_index = node.inputs.index(name)
    is_column = node.op == "MatMul" and input_index == 1
    if input_index == 0 or is_column:
        matrix = np.stack([value, value * 0.5 + 1], -1 if is_column else 0) if value.ndim else value.reshape(1, 1)
        yield Feature(FeatureKey.LOW_RANK_OPERAND, create_value_edit(name, matrix), value=value.ndim)
