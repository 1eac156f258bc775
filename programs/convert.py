"""Conversion between Program and onnx.ModelProto."""

import math
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import AttributeProto, GraphProto, ModelProto, TensorProto, helper, numpy_helper

from . import dtypes
from .errors import RejectionError
from .program import DEFAULT_OPSET, Array, Graph, Node, Program, Subgraph, TensorType
from .sequence_inputs import bind_sequences
from .validity import ValidityReason
from .weight_store import StoredArray

# Model-local functions need IR version 8, and every supported onnxruntime release loads it.
MIN_IR_VERSION = 8
# Before this IR version every initializer is also listed as an input, and is still constant.
OVERRIDABLE_INITIALIZER_IR_VERSION = 4
# A custom domain that is in neither this table nor `Program.domain_versions` is imported at version 1.
DEFAULT_DOMAIN_VERSIONS = {"ai.onnx.ml": 4}
DEFAULT_DOMAIN_NAMES = ("", "ai.onnx")
# Programs reuse few distinct types, and converting one costs several times as much as a cache lookup.
TYPE_CACHE_SIZE = 1 << 12
# A sparse tensor is written back as a dense one, and a protobuf message is limited to 2 GB.
MAX_DENSE_BYTES = 1 << 30
# A larger tensor is always written as raw data, because a typed field is filled one element at a time.
MAX_TYPED_FIELD_BYTES = 1 << 18


def to_model(program: Program) -> ModelProto:
    """Return the model of `program`. Its outputs have no types: `infer_types` adds them."""
    model = ModelProto(ir_version=_get_ir_version(program.opset))
    graph = model.graph
    for name, value in program.inputs.items():
        input_type = TensorType(value.dtype, program.symbolic_dims.get(name, value.shape))
        graph.input.add(name=name, type=_create_type_proto(input_type))
    domains = _write_graph(graph, program, program.uses_raw_data)
    for function in program.functions:
        model.functions.add().ParseFromString(function)
        domains.update(entry.domain for entry in model.functions[-1].opset_import)
    model.opset_import.add(domain="", version=program.opset)
    for domain in sorted(domains - {""}):
        version = (DEFAULT_DOMAIN_VERSIONS | program.domain_versions).get(domain, 1)
        model.opset_import.add(domain=domain, version=version)
    return model


@cache
def _get_ir_version(opset: int) -> int:
    return max(MIN_IR_VERSION, helper.find_min_ir_version_for([helper.make_opsetid("", opset)], ignore_unknown=True))


def set_value_type(value_info: onnx.ValueInfoProto, tensor_type: TensorType) -> None:
    value_info.type.CopyFrom(_create_type_proto(tensor_type))


@lru_cache(maxsize=TYPE_CACHE_SIZE)
def _create_type_proto(tensor_type: TensorType) -> onnx.TypeProto:
    proto = onnx.TypeProto()
    proto.tensor_type.elem_type = dtypes.to_onnx_type(tensor_type.dtype)
    if tensor_type.dims is not None:
        shape = proto.tensor_type.shape
        # A scalar has a shape with no dimensions, which differs from having no shape.
        shape.SetInParent()
        for dim in tensor_type.dims:
            if isinstance(dim, str):
                shape.dim.add(dim_param=dim)
            else:
                shape.dim.add(dim_value=dim)
    return proto


def get_declared_type(value_info: onnx.ValueInfoProto) -> TensorType | None:
    """Return the type in `value_info`, or None unless it is a tensor with a known element type."""
    proto = value_info.type.tensor_type
    if not proto.elem_type:
        return None
    dtype = dtypes.from_onnx_type(proto.elem_type)
    if not proto.HasField("shape"):
        return TensorType(dtype, None)
    # Some converters declare an unknown dimension as -1.
    dims = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param or None
        for dim in proto.shape.dim
    ]
    return TensorType(dtype, tuple(dims))


def get_sequence_types(graph: GraphProto) -> dict[str, TensorType]:
    """Return the item type of each input of `graph` that is a sequence of tensors."""
    return {
        value_info.name: item_type
        for value_info in graph.input
        if value_info.type.HasField("sequence_type")
        and (item_type := get_declared_type(onnx.ValueInfoProto(type=value_info.type.sequence_type.elem_type)))
    }


def _write_graph(proto: GraphProto, graph: Graph, use_raw_data: bool = True) -> set[str]:
    """Write `graph` into `proto`, and return the custom domains that its nodes use."""
    # The checksum in a program seed covers the serialized model, including this name.
    proto.name = "program"
    domains = set()
    for name, value in graph.weights.items():
        _write_tensor(proto.initializer.add(name=name), value, use_raw_data)
    node_names = set()
    for node in graph.nodes:
        node_proto = proto.node.add(op_type=node.op, input=node.inputs, output=node.outputs)
        # Node names must be unique within a graph, and an edit that copies a node also copies its name.
        if node.name and node.name not in node_names:
            node_proto.name = node.name
            node_names.add(node.name)
        if node.domain:
            node_proto.domain = node.domain
            domains.add(node.domain)
        for key, value in node.attrs.items():
            domains |= _write_attribute(node_proto, key, value)
    for name in graph.outputs:
        proto.output.add(name=name)
    return domains


def _write_attribute(node: onnx.NodeProto, key: str, value: Any) -> set[str]:
    """Add an attribute to `node`. If `value` is a subgraph, return the custom domains that it uses."""
    # Nearly all attributes are integers or lists of integers, and helper.make_attribute is ten times slower.
    if type(value) is int:
        node.attribute.add(name=key, type=AttributeProto.INT, i=value)
    elif type(value) is list and (not value or type(value[0]) is int):
        node.attribute.add(name=key, type=AttributeProto.INTS, ints=value)
    elif isinstance(value, np.ndarray):
        _write_tensor(node.attribute.add(name=key, type=AttributeProto.TENSOR).t, value)
    elif type(value) is Subgraph:
        subgraph_proto = node.attribute.add(name=key, type=AttributeProto.GRAPH).g
        for name, tensor_type in value.parameters.items():
            value_info = subgraph_proto.input.add(name=name)
            if tensor_type:
                set_value_type(value_info, tensor_type)
        return _write_graph(subgraph_proto, value)
    else:
        node.attribute.append(helper.make_attribute(key, value))
    return set()


def _write_tensor(tensor: TensorProto, value: Array, use_raw_data: bool = True) -> None:
    if value.dtype.kind == "O" and not all(isinstance(item, str | bytes) for item in value.flat):
        raise RejectionError(ValidityReason.NUMBER_IN_A_STRING_TENSOR)
    if value.dtype.kind in "OU" or not dtypes.is_native(value.dtype):
        tensor.MergeFrom(numpy_helper.from_array(value))
        return
    is_stored = isinstance(value, StoredArray) and value.file
    if not use_raw_data and value.nbytes < MAX_TYPED_FIELD_BYTES and not is_stored:
        tensor.MergeFrom(helper.make_tensor(tensor.name, dtypes.to_onnx_type(value.dtype), value.shape, value.ravel()))
        return
    tensor.dims.extend(value.shape)
    tensor.data_type = dtypes.to_onnx_type(value.dtype)
    if isinstance(value, StoredArray) and value.file:
        tensor.data_location = TensorProto.EXTERNAL
        for key, entry in (("location", value.file.name), ("offset", value.offset), ("length", value.nbytes)):
            tensor.external_data.add(key=key, value=str(entry))
    else:
        tensor.raw_data = value.tobytes()


def from_model(
    model: ModelProto,
    inputs: Mapping[str, Array],
    external_data_directory: Path | None = None,
    store_tensor: Callable[[Array], Array] = np.asarray,
) -> Program:
    """Return the program that runs `model` on `inputs`.

    The program holds the result of `store_tensor` for each tensor of the model, which may be backed by a file.
    """

    def read_tensor(tensor: TensorProto) -> Array:
        # to_array loads external data into the proto. Pass a copy, so that the caller's model stays small.
        if tensor.data_location == TensorProto.EXTERNAL:
            tensor = TensorProto.FromString(tensor.SerializeToString())
        return store_tensor(numpy_helper.to_array(tensor, str(external_data_directory or "")))

    main_graph = _read_graph(model.graph, read_tensor)
    program = Program(main_graph.nodes, main_graph.weights, main_graph.outputs, get_opset(model))
    program.domain_versions = {
        entry.domain: entry.version for entry in model.opset_import if entry.domain not in DEFAULT_DOMAIN_NAMES
    }
    program.functions = tuple(function.SerializeToString() for function in model.functions)
    program.has_value_info = bool(model.graph.value_info)
    program.uses_raw_data = not any(tensor.float_data or tensor.int64_data for tensor in model.graph.initializer)
    program.sequence_types = get_sequence_types(model.graph)
    bind_sequences(program, inputs)
    for name, tensor_type in main_graph.parameters.items():
        if name in program.sequence_types:
            continue
        if name in inputs or model.ir_version >= OVERRIDABLE_INITIALIZER_IR_VERSION:
            program.inputs[name] = inputs[name] if name in inputs else main_graph.weights[name]
            if tensor_type and tensor_type.dims and tensor_type.shape is None:
                program.symbolic_dims[name] = tensor_type.dims
    for output in model.graph.output:
        if tensor_type := get_declared_type(output):
            program.type_hints[output.name] = tensor_type.with_unknown_dims()
    return program


def get_opset(model: ModelProto) -> int:
    """Return the version of the default domain, or DEFAULT_OPSET if `model` does not import that domain."""
    return next((entry.version for entry in model.opset_import if entry.domain in DEFAULT_DOMAIN_NAMES), DEFAULT_OPSET)


def _read_graph(proto: GraphProto, read_tensor: Callable[[TensorProto], Array]) -> Subgraph:
    nodes = []
    for node in proto.node:
        attrs = {attribute.name: _read_attribute(attribute, read_tensor) for attribute in node.attribute}
        if node.op_type == "Constant" and "sparse_value" in attrs:
            attrs = {"value": _read_sparse_tensor(attrs["sparse_value"], read_tensor)}
        domain = "" if node.domain in DEFAULT_DOMAIN_NAMES else node.domain
        nodes.append(Node(node.op_type, list(node.input), list(node.output), attrs, domain, node.name))
    weights = {tensor.name: read_tensor(tensor) for tensor in proto.initializer}
    weights |= {tensor.values.name: _read_sparse_tensor(tensor, read_tensor) for tensor in proto.sparse_initializer}
    parameters = {value_info.name: get_declared_type(value_info) for value_info in proto.input}
    return Subgraph(nodes, weights, [output.name for output in proto.output], parameters)


def _read_sparse_tensor(tensor: onnx.SparseTensorProto, read_tensor: Callable[[TensorProto], Array]) -> Array:
    """Return the dense array, which is what onnxruntime computes with."""
    values, indices = read_tensor(tensor.values), read_tensor(tensor.indices)
    if math.prod(tensor.dims) * values.itemsize > MAX_DENSE_BYTES:
        raise ValueError(
            f"the sparse tensor {tensor.values.name!r} has more than {MAX_DENSE_BYTES >> 30} GB when dense"
        )
    dense = np.full(tensor.dims, "" if values.dtype == dtypes.STRING else 0, values.dtype)
    if indices.ndim == 1:
        dense.flat[indices] = values
    else:
        dense[tuple(indices.T)] = values
    return dense


def _read_attribute(attribute: AttributeProto, read_tensor: Callable[[TensorProto], Array]) -> Any:
    if attribute.type == AttributeProto.GRAPH:
        return _read_graph(attribute.g, read_tensor)
    if attribute.type == AttributeProto.TENSOR:
        return read_tensor(attribute.t)
    value = helper.get_attribute_value(attribute)
    if attribute.type == AttributeProto.STRINGS:
        return [item.decode(errors="replace") for item in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value
