"""Draws an operator, and adds a node that calls it with drawn types, attributes and optional outputs."""

from functools import cache
from typing import Any

import numpy as np
from onnx import shape_inference

from ...programs import dtypes, schemas, signatures
from ...programs.build import infer_types
from ...programs.errors import RejectionError, skip_inapplicable
from ...programs.program import DType, Node
from ...programs.signatures import Parameter
from ...programs.validity import validate_program
from ..attributes import draw_operand
from ..builder import Builder, Value
from .attribute_effects import set_attribute
from .attribute_values import draw_attribute_value, draw_element_type, get_attribute_rules
from .call import Call, Tensor
from .recipes import get_recipe

# A type variable usually gets the first of these that it allows, because nearly every kernel supports that type.
COMMON_TYPES = (dtypes.FLOAT32, dtypes.INT64, np.dtype("uint8"))
OTHER_TYPE_ONE_IN = 4
# Attributes are drawn independently, so some combinations are invalid. After this many, the defaults stay.
MAX_ATTRIBUTE_ATTEMPTS = 3
# An operator is drawn once more for this many attributes, because each attribute multiplies its variants.
ATTRIBUTES_PER_EXTRA_DRAW = 3
# Opsets in which an operator counts as new. Few programs have an opset that contains it, so it is drawn more often.
NEW_OPERATOR_OPSET = 18
NEW_OPERATOR_WEIGHT = 3


@cache
def get_weighted_operators(opset: int) -> tuple[str, ...]:
    """Return the operators of `opset`, each repeated in proportion to its probability."""
    established_operators = set(signatures.get_operator_names(min(opset, NEW_OPERATOR_OPSET - 1)))
    weighted_operators: list[str] = []
    for op in signatures.get_operator_names(opset):
        weight = 1 if op in established_operators else NEW_OPERATOR_WEIGHT
        weight += len(schemas.get_schema(op, opset).attributes) // ATTRIBUTES_PER_EXTRA_DRAW
        weighted_operators += [op] * weight
    return tuple(weighted_operators)


def add_operator_node(builder: Builder, op: str) -> Node:
    """Add a node of `op` and its operands, and return the node."""
    call = get_recipe(op)(builder, op)
    node = _create_node(builder, op, call)
    builder.program.nodes.append(node)
    _add_optional_outputs(builder, node)
    attributes = schemas.get_schema(op, builder.opset).attributes
    free_keys = [key for key in get_attribute_rules(op, builder.opset) if key not in call.options]
    for key in free_keys:
        if attributes[key].required:
            set_attribute(builder, node, key, draw_attribute_value(builder, node, key))
    for _ in range(MAX_ATTRIBUTE_ATTEMPTS):
        keys = [key for key in free_keys if not attributes[key].required and builder.one_in(2)]
        if not keys or try_drawing_attributes(builder, keys):
            break
    return builder.program.nodes[-1]


def try_drawing_attributes(builder: Builder, keys: list[str]) -> bool:
    """Draw the attributes `keys` of the last node. If it becomes invalid, restore it and return False."""
    nodes = builder.program.nodes
    original, node = nodes[-1], nodes[-1].copy()
    nodes[-1] = node
    for key in keys:
        with skip_inapplicable(key):
            set_attribute(builder, node, key, draw_attribute_value(builder, node, key))
    # Drawing a value may have inferred result types, which the new attributes invalidate.
    for name in node.outputs:
        builder.types.pop(name, None)
    try:
        validate_program(builder.program, infer_types(builder.program, strict=True)[1])
    except shape_inference.InferenceError, RejectionError:
        nodes[-1] = original
        return False
    return True


def _add_optional_outputs(builder: Builder, node: Node) -> None:
    optional_outputs = schemas.get_schema(node.op, builder.opset).optional_outputs
    # The extra outputs of BatchNormalization select training, which its `training_mode` attribute adds.
    if optional_outputs and node.op != "BatchNormalization" and builder.one_in(2):
        output_count = builder.pick(optional_outputs) + 1
        node.outputs += [builder.generate_name("t") for _ in range(output_count - len(node.outputs))]


def _create_node(builder: Builder, op: str, call: Call) -> Node:
    schema, signature = schemas.get_schema(op, builder.opset), signatures.get_signature(op, builder.opset)
    options = {key: value for key, value in call.options.items() if value is not None}
    operands = {index: operand for index, operand in enumerate(call.operands) if operand is not None}
    operands |= {schema.inputs.index(key): value for key, value in options.items() if key in schema.inputs}
    attributes = {key: value for key, value in options.items() if key in schema.attributes}
    node = Node(op, [], [builder.generate_name("t") for _ in range(call.output_count)], attributes)
    bound_types: dict[str, DType] = {}
    for input_index, operand in sorted(operands.items()):
        parameter = signature.get_input(input_index)
        if parameter.type_variable not in bound_types:
            bound_types[parameter.type_variable] = _draw_operand_type(builder, parameter, operand, bound_types)
        value = _add_operand(builder, operand, bound_types[parameter.type_variable], is_first=not node.inputs)
        if parameter.container == "optional":
            value = builder.Optional(value)
        schemas.set_input(node, input_index, value.name)
    return node


def _draw_operand_type(builder: Builder, parameter: Parameter, operand: Any, bound_types: dict[str, DType]) -> DType:
    """Draw the type of the first operand of a type variable. Usually it is the float type of an earlier operand."""
    if isinstance(operand, np.ndarray):
        return np.dtype(operand.dtype)
    if isinstance(operand, Tensor) and operand.dtype is not None:
        return np.dtype(operand.dtype)
    earlier_types = filter(dtypes.is_float, bound_types.values())
    preferred_types = [dtype for dtype in (*earlier_types, *COMMON_TYPES) if dtype in parameter.dtypes]
    if preferred_types and not builder.one_in(OTHER_TYPE_ONE_IN):
        return preferred_types[0]
    return draw_element_type(builder, parameter.dtypes)


def _add_operand(builder: Builder, operand: Any, dtype: DType, *, is_first: bool = False) -> Value:
    if isinstance(operand, tuple):
        return builder.SequenceConstruct(*(_add_operand(builder, element, dtype) for element in operand))
    if isinstance(operand, Tensor):
        operand_type = dtype if operand.dtype is None else operand.dtype
        if is_first:
            return builder.input(operand.shape, operand_type, operand.within)
        return draw_operand(builder, operand.shape, operand_type, operand.within)
    array = np.asarray(operand)
    if dtype == dtypes.STRING:
        array = array.astype(str)
    elif dtype == np.int32:
        # A Slice bound of INT64_MAX keeps its meaning.
        array = np.clip(array, *dtypes.get_limits(dtype))
    return builder.constant(array.astype(dtype))
