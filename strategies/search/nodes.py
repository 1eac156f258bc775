"""Draws a node of a program again, and repairs the nodes that an edit has made invalid."""

import contextlib

import numpy as np
from onnx import shape_inference

from ...programs import edits, schemas, signatures
from ...programs.build import infer_types
from ...programs.errors import NotApplicableError, RejectionError
from ...programs.program import Node, Program
from ...programs.validity import validate_program
from ...records.pass_hints import Pattern, PatternNode, PatternValue
from ..builder import Builder
from ..pass_patterns import PATTERN_ERRORS
from ..pattern_instantiation import PatternInstantiator

# Edits also apply to invalid programs, and set values that the code of a pass has chosen.
EDIT_ERRORS = (RejectionError, NotApplicableError, *PATTERN_ERRORS)
MAX_REDRAW_ATTEMPTS = 3


def redraw_node(builder: Builder, node_index: int, operator: str) -> bool:
    """Replace a node by a valid node of `operator` that keeps its computed and shared operands, or return False."""
    original = builder.program
    for _ in range(MAX_REDRAW_ATTEMPTS):
        with contextlib.suppress(*EDIT_ERRORS):
            _instantiate_node(builder, original, node_index, operator)
            return True
    builder.adopt_program(original)
    return False


def _instantiate_node(builder: Builder, original: Program, node_index: int, operator: str) -> None:
    program, consumers = original.copy(), original.get_consumers()
    node, *later_nodes = program.nodes[node_index:]
    builder.require(schemas.has_schema(operator, program.opset), "unsupported")
    parameters = signatures.get_signature(operator, program.opset).inputs
    names = node.inputs if any(parameter.is_variadic for parameter in parameters) else node.inputs[: len(parameters)]
    tensors = program.get_inputs_and_weights()
    kept_names = [name for name in names if name and (name not in tensors or len(consumers[name]) > 1)]
    if not kept_names and builder.one_in(2):
        kept_names = names[:1]
    inputs = [PatternValue(variable=name) if name else None for name in names]
    while operator != node.op and inputs and names[len(inputs) - 1] not in kept_names:
        inputs.pop()
    for name in set(names) - set(kept_names):
        program.inputs.pop(name, None)
        program.weights.pop(name, None)
    program.nodes, program.outputs = program.nodes[:node_index], []
    builder.adopt_program(program)
    output_count = len(node.outputs) if operator == node.op else 1
    pattern = Pattern([PatternNode(operator, inputs, output_count=output_count)], [PatternValue(0)])
    PatternInstantiator(builder, pattern, (), {name: builder[name] for name in kept_names}).build_outputs()
    new_node = program.nodes[-1]
    builder.require(len(new_node.outputs) >= len(node.outputs), "too-few-outputs")
    new_node.outputs[: len(node.outputs)] = node.outputs
    program.nodes += later_nodes
    program.outputs = original.outputs[:]
    builder.adopt_program(program)


def replace_operator(builder: Builder, node_index: int, operator: str) -> None:
    if not redraw_node(builder, node_index, operator):
        # A later edit may supply the operands that `operator` needs.
        builder.require(schemas.has_schema(operator, builder.opset), "unsupported")
        edits.change_operator(builder.program, builder.program.nodes[node_index], operator)
    repair_program(builder)


def repair_program(builder: Builder) -> None:
    """Draw each invalid node again. The program stays invalid from the first node for which that fails."""
    if is_valid_program(builder.program):
        return
    for node in builder.program.nodes:
        if node.op == "Conv":
            with contextlib.suppress(*EDIT_ERRORS):
                _fit_convolution(builder, node)
    for node_index, node in enumerate(builder.program.nodes[:]):
        prefix = builder.program.copy()
        prefix.nodes, prefix.outputs = prefix.nodes[: node_index + 1], []
        if not is_valid_program(prefix):
            node_count = len(builder.program.nodes)
            if not redraw_node(builder, node_index, node.op) or len(builder.program.nodes) != node_count:
                return
            if is_valid_program(builder.program):
                return


def _fit_convolution(builder: Builder, node: Node) -> None:
    """Adapt a Conv to its weight, whose shape is what passes test. A redrawn Conv would rarely have that shape."""
    program, tensors = builder.program, builder.program.get_inputs_and_weights()
    data_name, weight_name, bias_name = map(node.get_input, range(3))
    output_count, group_input_count, *kernel_shape = tensors[weight_name].shape
    data_shape, group = builder[data_name].shape, node.attrs.get("group", 1)
    if data_name in tensors:
        sizes = [max(pair) for pair in zip([*data_shape[2:], *kernel_shape], kernel_shape)]
        shape = (data_shape[0], group * group_input_count, *sizes)
        if shape != data_shape:
            edits.set_tensor_value(program, data_name, builder.draw_values(shape, tensors[data_name].dtype))
    elif group * group_input_count != data_shape[1]:
        # A depthwise weight stays depthwise.
        group, group_input_count = (data_shape[1], 1) if group_input_count == 1 else (1, data_shape[1])
        node.attrs["group"] = group
    output_count += -output_count % group
    for name, shape in ((weight_name, (output_count, group_input_count, *kernel_shape)), (bias_name, (output_count,))):
        if name in tensors and tensors[name].shape != shape:
            edits.set_tensor_value(program, name, np.resize(tensors[name], shape))
    for key, values_per_axis in (("strides", 1), ("dilations", 1), ("pads", 2)):
        if len(node.attrs.get(key, ())) != values_per_axis * len(kernel_shape):
            node.attrs.pop(key, None)
    builder.adopt_program(program)


def is_valid_program(program: Program) -> bool:
    try:
        validate_program(program, infer_types(program, strict=True)[1])
    except (shape_inference.InferenceError, *EDIT_ERRORS):
        return False
    return True
