"""Edits that change, add or inline nodes."""

from functools import partial

import numpy as np
import onnx.inliner

from .. import dtypes, schemas
from ..convert import from_model, to_model
from ..operators import REDUCTIONS
from ..program import Node, Program, Subgraph, TensorType
from .dataflow import generate_unique_names, remove_dead_code, replace_uses
from .tensors import add_constant

# At this opset `axes` is an attribute of every reduction. Later opsets differ between reductions.
AXES_ATTRIBUTE_OPSET = 11


def change_operator(program: Program, node: Node, op: str) -> None:
    """Change the operator of `node` to `op`, and remove the attributes that `op` does not have."""
    if node.op in REDUCTIONS:
        schemas.convert_inputs_to_attributes(node, program.opset, AXES_ATTRIBUTE_OPSET, program.get_constants())
    schema = schemas.get_schema(op, program.opset)
    node.op = op
    node.attrs = {key: value for key, value in node.attrs.items() if key in schema.attributes or key in schema.inputs}
    schemas.convert_attributes_to_inputs(node, program.opset, partial(add_constant, program))


def convert_opset(program: Program, opset: int) -> None:
    """Set the opset, and convert the options that are attributes in one opset and inputs in the other."""
    constants = program.get_constants()
    for node in program.list_all_nodes():
        if node.domain:
            continue
        schemas.convert_inputs_to_attributes(node, program.opset, opset, constants)
        schemas.convert_attributes_to_inputs(node, opset, partial(add_constant, program))
        if node.op == "Split" and len(node.inputs) == 1 and "split" not in node.attrs:
            # A Split into equal parts requires `num_outputs` in the opsets that define it.
            node.attrs.pop("num_outputs", None)
            if "num_outputs" in schemas.get_schema("Split", opset).attributes:
                node.attrs["num_outputs"] = len(node.outputs)
    program.opset = opset
    remove_dead_code(program)


def bind_first_iteration(program: Program, node: Node, body: Subgraph) -> dict[str, str]:
    """Map each parameter of the Loop `body` to its value in the first iteration. An If branch has no parameters.

    The iteration number and the condition are added to `program` as constants.
    """
    if not body.parameters:
        return {}
    iteration_number, condition = add_constant(program, np.array(0)), add_constant(program, np.array(True))
    return dict(zip(body.parameters, [iteration_number, condition, *node.inputs[2:]]))


def inline_functions(program: Program) -> Program:
    """Return a copy of `program` with its model-local functions inlined, or `program` itself if it has none."""
    if not program.functions:
        return program
    result = program.copy()
    # The inliner does not need the weights, and serializing large ones is slow.
    result.weights = {}
    inlined = from_model(onnx.inliner.inline_local_functions(to_model(result)), program.inputs)
    result.nodes, result.weights, result.functions = inlined.nodes, dict(program.weights), inlined.functions
    return result


def insert_io_casts(program: Program, output_types: dict[str, TensorType]) -> None:
    """Change each input and output whose type is not built into NumPy to float32, with a Cast inside the graph."""
    unique_names = generate_unique_names(program, "edge")
    for name, value in list(program.inputs.items()):
        if not dtypes.is_native(value.dtype):
            cast_name = next(unique_names)
            replace_uses(program, name, cast_name)
            program.weights.pop(name, None)
            program.inputs[name] = value.astype(dtypes.FLOAT32)
            program.nodes.insert(0, Node("Cast", [name], [cast_name], {"to": dtypes.to_onnx_type(value.dtype)}))
    for output_index, name in enumerate(program.outputs):
        if name in output_types and not dtypes.is_native(output_types[name].dtype):
            cast_name = next(unique_names)
            program.outputs[output_index] = cast_name
            program.nodes.append(Node("Cast", [name], [cast_name], {"to": dtypes.to_onnx_type(dtypes.FLOAT32)}))
