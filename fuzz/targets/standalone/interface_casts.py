"""Runs a model whose inputs or outputs were lowered to 16 bits with the original's types. repro.py contains a copy."""

from typing import Any

import onnx

WIDE_FLOAT_TYPES = (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)


def restore_interface_types(original: Any, optimized: Any, precision: str) -> bool:
    """Add a Cast to the graph `optimized` for each input and output that has the type `precision` in place of a wider
    float type in the graph `original`. Return whether there was one.
    """
    narrow_type = onnx.TensorProto.DataType.Value(precision.upper())
    original_types = {info.name: info.type.tensor_type.elem_type for info in (*original.input, *original.output)}
    lowered_infos = [
        info
        for info in (*optimized.input, *optimized.output)
        if info.type.tensor_type.elem_type == narrow_type and original_types.get(info.name) in WIDE_FLOAT_TYPES
    ]
    # The original name now belongs to the wide value, and the graph uses the narrow one.
    narrow_names = {info.name: f"{info.name}__as_{precision}" for info in lowered_infos}
    input_names = {info.name for info in optimized.input}
    rename_inner_values(optimized, narrow_names)
    for info in lowered_infos:
        info.type.tensor_type.elem_type = original_types[info.name]
    for tensor in optimized.initializer:
        if tensor.name in narrow_names and tensor.name in input_names:
            dtype = onnx.helper.tensor_dtype_to_np_dtype(original_types[tensor.name])
            tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor).astype(dtype), tensor.name))
        elif tensor.name in narrow_names:
            tensor.name = narrow_names[tensor.name]
    for name, narrow_name in narrow_names.items():
        if name in input_names:
            optimized.node.insert(0, onnx.helper.make_node("Cast", [name], [narrow_name], to=narrow_type))
        else:
            optimized.node.append(onnx.helper.make_node("Cast", [narrow_name], [name], to=original_types[name]))
    return bool(narrow_names)


def rename_inner_values(graph: Any, new_names: "dict[str, str]") -> None:
    """Rename values everywhere except in the inputs, outputs and initializers of `graph` itself."""
    for info in graph.value_info:
        info.name = new_names.get(info.name, info.name)
    for node in graph.node:
        node.input[:] = [new_names.get(name, name) for name in node.input]
        node.output[:] = [new_names.get(name, name) for name in node.output]
        for subgraph in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
            rename_inner_values(subgraph, new_names)
            for entry in (*subgraph.input, *subgraph.output, *subgraph.initializer):
                entry.name = new_names.get(entry.name, entry.name)
