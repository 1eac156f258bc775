"""Rules for If and Loop. The inputs of a Loop are the trip count, the condition, and then the loop-carried state."""

from .. import dtypes
from ..program import Node, Subgraph
from .reasons import ValidityReason
from .rule import ValidationContext, ValidityRule

CONDITION_INDEX = 1
FIRST_STATE_INDEX = 2


def _lacks_body(node: Node, context: ValidationContext) -> bool:
    """The ONNX checker rejects this too, but it runs after the rules below, which read the body."""
    return "body" not in node.attrs


def _has_no_exit(node: Node, context: ValidationContext) -> bool:
    """Without a trip count, only a condition that depends on the iteration number or the state ends the loop."""
    if node.get_input(0):
        return False
    body: Subgraph = node.attrs["body"]
    varying_names = {name for index, name in enumerate(body.parameters) if index != CONDITION_INDEX}
    for body_node in body.nodes:
        if not varying_names.isdisjoint(body_node.get_referenced_names()):
            varying_names.update(body_node.outputs)
    return not node.get_input(CONDITION_INDEX) or body.outputs[0] not in varying_names


def _has_non_boolean_condition(node: Node, context: ValidationContext) -> bool:
    condition_type = context.types.get(node.attrs["body"].outputs[0])
    return condition_type is not None and condition_type.dtype != dtypes.BOOL


def _has_wrong_state_shape(node: Node, context: ValidationContext) -> bool:
    body: Subgraph = node.attrs["body"]
    state_types = list(body.parameters.values())[FIRST_STATE_INDEX:]
    for input_index, declared_type in enumerate(state_types, FIRST_STATE_INDEX):
        declared_shape = declared_type.shape if declared_type else None
        if declared_shape is not None and context.get_input_shape(node, input_index) not in (None, declared_shape):
            return True
    return False


def _has_empty_scan_of_unknown_shape(node: Node, context: ValidationContext) -> bool:
    """With zero iterations a scan output gets its shape from inference, and an optimizer may infer more of it."""
    trip_count, condition = context.get_input_value(node, 0), context.get_input_value(node, 1)
    if not any(value is not None and (value <= 0).all() for value in (trip_count, condition)):
        return False
    # The body's outputs are the condition, the state, and then the scan outputs.
    scan_outputs = node.attrs["body"].outputs[len(node.inputs) - 1 :]
    return any(name not in context.types or context.types[name].shape is None for name in scan_outputs)


def _uses_overwritten_output(node: Node, context: ValidationContext) -> bool:
    """A branch may return a value twice, but onnxruntime then leaves the earlier output uninitialized."""
    overwritten_names = {
        name
        for branch in node.get_subgraphs()
        for index, name in enumerate(node.outputs[: len(branch.outputs)])
        if branch.outputs[index] in branch.outputs[index + 1 :]
    }
    if not overwritten_names:
        return False
    returned_names = (name for graph in context.program.get_graphs() for name in graph.outputs)
    return not overwritten_names.isdisjoint([*returned_names, *context.program.get_consumers()])


RULES = (
    ValidityRule(ValidityReason.FAILS_THE_ONNX_CHECKER, ["Loop"], _lacks_body),
    ValidityRule(ValidityReason.LOOP_MAY_NOT_END, ["Loop"], _has_no_exit),
    ValidityRule(ValidityReason.LOOP_CONDITION_IS_NOT_BOOL, ["Loop"], _has_non_boolean_condition),
    ValidityRule(ValidityReason.LOOP_STATE_DIFFERS_FROM_ITS_DECLARATION, ["Loop"], _has_wrong_state_shape),
    ValidityRule(ValidityReason.SHAPE_OF_EMPTY_SCAN_NOT_KNOWN, ["Loop"], _has_empty_scan_of_unknown_shape),
    ValidityRule(ValidityReason.UNSUPPORTED, ["If"], _uses_overwritten_output),
)
