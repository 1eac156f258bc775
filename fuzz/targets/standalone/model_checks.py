"""Compares a rewriter's result with its input, without running either. repro.py contains a copy."""

from typing import Any

import onnx


def describe_interface_change(original: Any, optimized: Any, may_remove_unused_inputs: bool = False) -> str:
    """Return how the names, order or types of the inputs and outputs of two graphs differ, or ""."""
    required_names = list_required_inputs(original)
    # An input with an initializer need not be fed. Before IR version 4, every initializer is listed as an input.
    optional_names = {info.name for info in original.input}.difference(required_names)
    input_names = [info.name for info in optimized.input]
    new_required_names = list_required_inputs(optimized)
    if may_remove_unused_inputs:
        required_names = [name for name in required_names if name in input_names]
    kept_names = [name for name in input_names if name in required_names or name in new_required_names]
    if optional_names.intersection(new_required_names):
        return f"inputs have lost their default values: {sorted(optional_names.intersection(new_required_names))}"
    return (
        describe_name_change("inputs", required_names, kept_names)
        or describe_name_change("outputs", *([info.name for info in graph.output] for graph in (original, optimized)))
        or describe_type_change("input", original.input, optimized.input)
        or describe_type_change("output", original.output, optimized.output)
    )


def list_required_inputs(graph: Any) -> "list[str]":
    initializer_names = {tensor.name for tensor in graph.initializer}
    initializer_names.update(sparse.values.name for sparse in graph.sparse_initializer)
    return [info.name for info in graph.input if info.name not in initializer_names]


def describe_name_change(role: str, expected: "list[str]", actual: "list[str]") -> str:
    if expected == actual:
        return ""
    change = "order" if sorted(expected) == sorted(actual) else "names" if len(expected) == len(actual) else "number"
    return f"the {change} of the {role} changed: expected {expected}, got {actual}"


def describe_type_change(role: str, original_infos: Any, optimized_infos: Any) -> str:
    optimized_types = {info.name: info.type for info in optimized_infos}
    for info in original_infos:
        new_type = optimized_types.get(info.name, info.type)
        if new_type == info.type:
            continue
        expected, actual = format_type(info.type), format_type(new_type)
        if expected and expected != actual:
            return f"the type of the {role} {info.name!r} changed: expected ({expected}), got ({actual})"
        if role == "input" and not accepts_all_shapes(get_dimensions(new_type), get_dimensions(info.type)):
            return format_shape_change(role, info.name, get_dimensions(info.type), get_dimensions(new_type))
    return ""


def describe_output_shape_change(original: Any, optimized: Any, actual_shapes: Any) -> str:
    """Report an output whose declared shape was true, and is now untrue. `actual_shapes` is keyed by output label.

    A rewriter may infer a more precise shape, or rename a symbolic dimension.
    """
    for index, (old_info, new_info) in enumerate(zip(original.output, optimized.output)):
        shape = actual_shapes.get(str(index))
        if shape is not None and old_info.type != new_info.type:
            expected, actual = get_dimensions(old_info.type), get_dimensions(new_info.type)
            if expected is not None and accepts_all_shapes(expected, shape) and not accepts_all_shapes(actual, shape):
                return format_shape_change("output", old_info.name, expected, actual)
    return ""


def format_shape_change(role: str, name: str, expected: Any, actual: Any) -> str:
    return f"the declared shape of the {role} {name!r} changed: expected {expected}, got {actual}"


def format_type(value_type: Any) -> str:
    """Return the type without its shape, or "" if it is not declared."""
    kind = value_type.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        return f"{kind} of {format_type(getattr(value_type, kind).elem_type)}"
    if kind == "map_type":
        return f"map from {value_type.map_type.key_type} to {format_type(value_type.map_type.value_type)}"
    names = {number: name.lower() for name, number in onnx.TensorProto.DataType.items() if number}
    return names.get(value_type.tensor_type.elem_type, "")


def get_dimensions(value_type: Any) -> Any:
    """Return a list with a size or a symbol for each dimension, or None if the rank is not declared."""
    if not value_type.tensor_type.HasField("shape"):
        return None
    return [
        dimension.dim_value if dimension.HasField("dim_value") and dimension.dim_value >= 0 else dimension.dim_param
        for dimension in value_type.tensor_type.shape.dim
    ]


def accepts_all_shapes(declared: Any, other: Any) -> bool:
    """Return whether every shape that matches the dimensions `other` also matches `declared`."""
    if declared is None or other is None:
        return declared is None
    return len(declared) == len(other) and all(
        isinstance(own, str) or own == size for own, size in zip(declared, other)
    )


def relabel_runtime_operators(source: Any) -> Any:
    """Move the operators that no ONNX opset defines to a custom domain. `source` is a serialized model or a path.

    onnxruntime registers some of its own operators, such as SimplifiedLayerNormalization, in the default domain.
    They are no more invalid than those of com.microsoft, and an operator that it does not know fails to load.
    """
    is_path = isinstance(source, str)
    model: Any = onnx.load(source, load_external_data=False) if is_path else onnx.ModelProto.FromString(source)
    nodes = [node for owner in (model.graph, *model.functions) for node in owner.node]
    for node in nodes:
        nodes += [inner for attribute in node.attribute for inner in attribute.g.node]
        if not node.domain and not onnx.defs.has(node.op_type):
            node.domain = "runtime"
    for owner in (model, *model.functions):
        owner.opset_import.add(domain="runtime", version=1)
    if not is_path:
        return model.SerializeToString()
    # In the same directory, where the checker looks for the external data.
    onnx.save(model, source + ".relabelled.onnx")
    return source + ".relabelled.onnx"


def describe_checker_error(original: Any, optimized: Any) -> str:
    """Return the ONNX checker's error for `optimized` if `original` has none. Each is a serialized model or a path."""

    def run_checker(model: Any, full_check: bool) -> str:
        try:
            onnx.checker.check_model(model, full_check=full_check)
        except Exception as error:
            return f"{type(error).__name__}: {error}".strip()
        return ""

    message = run_checker(optimized, full_check=True)
    if message:
        optimized = relabel_runtime_operators(optimized)
        message = run_checker(optimized, full_check=True)
    if message and run_checker(original, full_check=True):
        message = "" if run_checker(original, full_check=False) else run_checker(optimized, full_check=False)
    return message
