"""Decides whether a pass changed the structure or the constants of a model.

Each value is identified by a hash of the computation that produces it. Names, doc strings, type annotations, the
order of nodes and attributes, and the encoding of tensors therefore have no effect.
"""

from __future__ import annotations

import contextlib
from collections import ChainMap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, numpy_helper

# The attributes that are other encodings of the tensor of a Constant node, and their element types.
CONSTANT_ENCODINGS = {"value_float": "float32", "value_floats": "float32", "value_int": "int64", "value_ints": "int64"}


def has_structure_changed(before: onnx.ModelProto, after: onnx.ModelProto) -> bool:
    # The first two tests decide most cases, at a tenth of the cost of hashing.
    if len(before.graph.node) != len(after.graph.node):
        return True
    return before != after and hash_structure(before) != hash_structure(after)


def hash_structure(model: onnx.ModelProto) -> int:
    """Return a hash of the graph, subgraphs, functions and constants of `model`, valid within this process."""
    hasher = _StructureHasher(model.functions)
    function_hashes = sorted(hasher.hash_function(_get_function_key(entry, entry.name)) for entry in model.functions)
    return hash((hasher.hash_graph(model.graph, ChainMap()), *function_hashes))


def hash_outputs(model: onnx.ModelProto) -> dict[str, int | None]:
    """Return a hash of the computation of each output by its name. Unrelated parts of `model` have no effect on it."""
    graph, hasher = model.graph, _StructureHasher(model.functions)
    scope = ChainMap({tensor.name: _hash_tensor(tensor) for tensor in graph.initializer})
    scope.update({info.name: hash((info.name, scope.get(info.name))) for info in graph.input})
    hasher.hash_nodes(graph.node, (), scope)
    return {info.name: scope.get(info.name) for info in graph.output}


class _StructureHasher:
    def __init__(self, functions: Sequence[onnx.FunctionProto]) -> None:
        self._functions = {_get_function_key(function, function.name): function for function in functions}
        self._function_hashes: dict[tuple[str, ...], int] = {}

    def hash_function(self, key: tuple[str, ...]) -> int:
        """Return the hash of the body of a local function, or of `key` for any other operator."""
        if key not in self._function_hashes:
            # Stored first, so that an invalid recursive function terminates.
            self._function_hashes[key] = hash(key)
            if key in self._functions:
                function = self._functions[key]
                scope = ChainMap({name: hash(("parameter", index)) for index, name in enumerate(function.input)})
                defaults = sorted(self._hash_attribute(attribute, scope) for attribute in function.attribute_proto)
                self._function_hashes[key] = hash((self.hash_nodes(function.node, function.output, scope), *defaults))
        return self._function_hashes[key]

    def hash_graph(self, graph: onnx.GraphProto, outer_scope: ChainMap[str, int]) -> int:
        values = {tensor.name: _hash_tensor(tensor) for tensor in graph.initializer}
        values.update({sparse.values.name: _hash_sparse_tensor(sparse) for sparse in graph.sparse_initializer})
        for index, info in enumerate(graph.input):
            values[info.name] = hash(("input", len(outer_scope.maps), values.get(info.name, index)))
        source_hashes = sorted(values.values())
        output_names = [info.name for info in graph.output]
        return hash((self.hash_nodes(graph.node, output_names, outer_scope.new_child(values)), *source_hashes))

    def hash_nodes(self, nodes: Sequence[Any], output_names: Sequence[str], scope: ChainMap[str, int]) -> int:
        node_hashes = [self._hash_node(node, scope) for node in _sort_topologically(nodes)]
        return hash((tuple(sorted(node_hashes)), *(scope.get(name) for name in output_names)))

    def _hash_node(self, node: onnx.NodeProto, scope: ChainMap[str, int]) -> int:
        operator = self.hash_function(_get_function_key(node, node.op_type))
        inputs = tuple((index, scope.get(name)) for index, name in enumerate(node.input) if name)
        output_indices = tuple(index for index, name in enumerate(node.output) if name)
        attributes = map(_normalize_constant, node.attribute) if node.op_type == "Constant" else node.attribute
        attribute_hashes = sorted(self._hash_attribute(attribute, scope) for attribute in attributes)
        node_hash = hash((operator, inputs, output_indices, *attribute_hashes))
        for index in output_indices:
            scope[node.output[index]] = hash((node_hash, index))
        return node_hash

    def _hash_attribute(self, attribute: AttributeProto, scope: ChainMap[str, int]) -> int:
        content: list[Any] = [self.hash_graph(graph, scope) for graph in _list_subgraphs(attribute)]
        content += map(_hash_tensor, [attribute.t] if attribute.HasField("t") else attribute.tensors)
        if attribute.HasField("sparse_tensor"):
            content.append(_hash_sparse_tensor(attribute.sparse_tensor))
        # As text, because hash(-1) equals hash(-2), and NaN has no stable hash.
        numbers = repr((attribute.i, attribute.f, *attribute.ints, *attribute.floats))
        strings = (attribute.s, *attribute.strings, attribute.tp.SerializeToString())
        return hash((attribute.name, attribute.ref_attr_name, numbers, strings, *content))


def _get_function_key(node_or_function: Any, name: str) -> tuple[str, ...]:
    domain = "" if node_or_function.domain == "ai.onnx" else node_or_function.domain
    return domain, name, getattr(node_or_function, "overload", "")


def _list_subgraphs(attribute: AttributeProto) -> Sequence[onnx.GraphProto]:
    return [attribute.g] if attribute.HasField("g") else attribute.graphs


def _list_referenced_names(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for graph in _list_subgraphs(attribute):
            yield from (info.name for info in graph.output)
            for inner_node in graph.node:
                yield from _list_referenced_names(inner_node)


def _sort_topologically(nodes: Sequence[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """Yield each node once, after its producers. An invalid cycle is broken at an arbitrary edge."""
    producer_indices = {name: index for index, node in enumerate(nodes) for name in node.output if name}
    is_yielded: dict[int, bool] = {}
    stack = list(reversed(range(len(nodes))))
    while stack:
        index = stack[-1]
        if index not in is_yielded:
            is_yielded[index] = False
            producers = (producer_indices.get(name, index) for name in _list_referenced_names(nodes[index]))
            stack += [producer for producer in producers if producer not in is_yielded]
        elif not is_yielded[stack.pop()]:
            is_yielded[index] = True
            yield nodes[index]


def _normalize_constant(attribute: AttributeProto) -> AttributeProto:
    if attribute.name not in CONSTANT_ENCODINGS or attribute.ref_attr_name:
        return attribute
    # An invalid attribute is compared as it is.
    with contextlib.suppress(TypeError, ValueError):
        value = np.array(onnx.helper.get_attribute_value(attribute), CONSTANT_ENCODINGS[attribute.name])
        return onnx.helper.make_attribute("value", numpy_helper.from_array(value))
    return attribute


def _hash_tensor(tensor: onnx.TensorProto) -> int:
    content: Any
    if tensor.HasField("raw_data") or tensor.string_data:
        content = tensor.raw_data or tuple(tensor.string_data)
    else:
        try:
            content = numpy_helper.from_array(numpy_helper.to_array(tensor)).raw_data or ()
        except Exception:
            # A pass may return an invalid tensor, which the properties report.
            content = tensor.SerializeToString()
    return hash((tensor.data_type, tuple(tensor.dims), content))


def _hash_sparse_tensor(sparse: onnx.SparseTensorProto) -> int:
    return hash((tuple(sparse.dims), _hash_tensor(sparse.values), _hash_tensor(sparse.indices)))
