"""Determine from a model's nodes which of its inputs are indices, and the size of what they index."""

from collections.abc import Iterator

import onnx

from .convert import get_declared_type
from .program import Dims

# The output of these operators holds only values of their first input, so a valid index stays valid.
VALUE_PRESERVING_OPERATORS = frozenset(
    ("Cast", "Reshape", "Squeeze", "Unsqueeze", "Identity", "Flatten", "Expand", "Slice", "Transpose")
)
# The output of these operators has the shape of their first input.
SHAPE_PRESERVING_OPERATORS = frozenset(("DequantizeLinear", "Cast", "Identity"))
# By domain and operator: maps the index of an input that holds indices to the index of the input that it indexes.
INDEXED_INPUTS = {
    ("", "Gather"): {1: 0},
    ("", "GatherElements"): {1: 0},
    ("", "ScatterElements"): {1: 0},
    ("", "RotaryEmbedding"): {3: 1},
    ("com.microsoft", "RotaryEmbedding"): {1: 2},
    ("com.microsoft", "GatherBlockQuantized"): {1: 0},
    ("com.microsoft", "EmbedLayerNormalization"): {0: 2, 1: 4, 8: 3},
    ("com.microsoft", "QEmbedLayerNormalization"): {0: 2, 1: 4},
}


class IndexUses:
    def __init__(self, model: onnx.ModelProto) -> None:
        # By graph input, the size of each axis that it indexes: a number, a symbolic name, or None if it is unknown.
        self.axis_sizes: dict[str, list[int | str | None]] = {}
        # Maps a value to the graph input whose elements it holds.
        self._source_inputs = {value_info.name: value_info.name for value_info in model.graph.input}
        self._dims: dict[str, Dims] = {}
        self._visit_graph(model.graph)

    def _visit_graph(self, graph: onnx.GraphProto) -> None:
        for name, dims in _list_declared_dims(graph):
            self._dims.setdefault(name, dims)
        for node in graph.node:
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    self._visit_graph(attribute.g)
                elif node.op_type == "Constant" and attribute.HasField("t") and node.output:
                    self._dims[node.output[0]] = tuple(attribute.t.dims)
            if node.input and node.output:
                self._visit_node(node)

    def _visit_node(self, node: onnx.NodeProto) -> None:
        data_name = node.input[0]
        if node.op_type in VALUE_PRESERVING_OPERATORS and data_name in self._source_inputs:
            self._source_inputs[node.output[0]] = self._source_inputs[data_name]
        if node.op_type in SHAPE_PRESERVING_OPERATORS and data_name in self._dims:
            self._dims.setdefault(node.output[0], self._dims[data_name])
        operands = dict(enumerate(node.input))
        for input_index, table_index in INDEXED_INPUTS.get((node.domain, node.op_type), {}).items():
            if input_name := self._source_inputs.get(operands.get(input_index, "")):
                dims = self._dims.get(operands.get(table_index, ""), ())
                axis = next((entry.i for entry in node.attribute if entry.name in ("axis", "gather_axis")), 0)
                self.axis_sizes.setdefault(input_name, []).append(
                    dims[axis] if -len(dims) <= axis < len(dims) else None
                )


def _list_declared_dims(graph: onnx.GraphProto) -> Iterator[tuple[str, Dims]]:
    for tensor in graph.initializer:
        yield tensor.name, tuple(tensor.dims)
    for sparse_tensor in graph.sparse_initializer:
        yield sparse_tensor.values.name, tuple(sparse_tensor.dims)
    for value_info in (*graph.input, *graph.value_info):
        if (tensor_type := get_declared_type(value_info)) and tensor_type.dims is not None:
            yield value_info.name, tensor_type.dims
