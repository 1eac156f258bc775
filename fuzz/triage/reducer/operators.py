"""Reduction stages that replace an operator with a simpler one, so that all triggers of a bug reduce to one program."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ...programs import dtypes, edits, operators, schemas
from ...programs.build import Types
from ...programs.edits import Edit
from ...programs.errors import NotApplicableError
from ...programs.program import Node, Program
from ...strategies.attributes import invert_permutation
from ..experiments import fails_after_edit
from ..reduction_state import ReductionState
from .nodes import PLACEHOLDER_OPERATOR, list_editable_nodes, replace_node

# The leading operators of a group in `OPERATOR_GROUPS` represent all members that fail in the same way.
MAX_GROUP_ALTERNATIVES = 6
# These have bugs of their own, so a replacement within the group could reproduce another bug.
UNINTERCHANGEABLE_OPERATORS = (*operators.POOLS, *operators.SOFTMAXES)
# Each result element is one of the input elements.
SELECTING_OPERATORS = (operators.DATA_MOVEMENT | {"MaxPool", "Resize"}) - {"Identity"}


def propose_simpler_operators(state: ReductionState) -> Iterator[Edit]:
    program, types = state.current_program, state.compiled.types
    constants = program.get_constants()
    for node_index, node in list_editable_nodes(state):
        result = node.outputs[0]
        if node.op in (PLACEHOLDER_OPERATOR, "Constant") or result not in types:
            continue
        for name in dict.fromkeys(node.get_referenced_names()):
            keeps_type = types.get(name) == types[result] or result in program.outputs
            # In a subgraph, no cut removes a node whose operands are constants.
            if name in types and (node_index >= len(program.nodes) if name in constants else keeps_type):
                operator = PLACEHOLDER_OPERATOR if dtypes.is_float(types[name].dtype) else "Cast"
                yield partial(replace_node, node_index, operator, [name])
        yield from _propose_placeholder_sources(state, node_index, node)
        yield from _propose_related_operators(state, node_index, node)
        yield from _propose_reshapes(types, node_index, node)
        if node.op != "Identity" and types.get(node.get_input(0)) == types[result]:
            yield partial(replace_node, node_index, "Identity", node.inputs[:1])


def propose_duplicate_placeholders(state: ReductionState) -> Iterator[Edit]:
    """Replace equal nodes together. A pass that merges them does not depend on their operator."""
    program, types = state.current_program, state.compiled.types
    sources = program.get_inputs_and_weights().keys()
    groups: dict[tuple[object, ...], list[int]] = {}
    for node_index, node in enumerate(program.nodes):
        result_type = types.get(node.outputs[0])
        is_replaceable = node.op != PLACEHOLDER_OPERATOR and sources >= set(node.get_referenced_names())
        if is_replaceable and result_type and dtypes.is_float(result_type.dtype):
            groups.setdefault((node.op, result_type), []).append(node_index)
    for node_indices in groups.values():
        if len(node_indices) > 1:
            yield partial(_replace_with_equal_placeholders, state, node_indices)


def propose_transpose_sources(state: ReductionState) -> Iterator[Edit]:
    """Replace a node with a Transpose, in case the optimizer only moves an earlier Transpose through that node."""
    program, types = state.current_program, state.compiled.types
    transposes = [node for node in program.nodes if node.op == "Transpose" and "perm" in node.attrs]
    downstream = edits.get_dependent_values(program, [node.outputs[0] for node in transposes])
    permutations = [tuple(node.attrs["perm"]) for node in transposes]
    permutations += [tuple(invert_permutation(permutation)) for permutation in permutations]
    for node_index, node in list_editable_nodes(state):
        result = node.outputs[0]
        if node.op not in ("Transpose", *operators.QUANTIZERS) and result in downstream and result in types:
            for permutation in dict.fromkeys(permutations):
                if len(permutation) == len(types[result].dims or ()):
                    yield partial(_replace_with_transpose, state, node_index, permutation)


def _propose_placeholder_sources(state: ReductionState, node_index: int, node: Node) -> Iterator[Edit]:
    """Replace a top-level node that reads no computed value with a placeholder that has the same result."""
    program, types = state.current_program, state.compiled.types
    operands = set(node.get_referenced_names())
    if node_index >= len(program.nodes) or not operands <= program.get_inputs_and_weights().keys():
        return
    consumers = program.get_consumers()
    used_result = next((name for name in node.outputs if name in consumers), node.outputs[0])
    if used_result in types and dtypes.is_float(types[used_result].dtype):
        # Both forms are tried, because a node that reads an input may be needed only for its weight.
        reads_input = not operands.isdisjoint(program.inputs)
        for as_input in (reads_input, not reads_input):
            yield partial(_replace_with_placeholder_source, state, node_index, used_result, as_input)


def _propose_related_operators(state: ReductionState, node_index: int, node: Node) -> Iterator[Edit]:
    """Two operators can each have a bug of their own, so a replacement also needs a third one that fails alike."""
    if node.op not in operators.OPERATOR_GROUPS or node.op in UNINTERCHANGEABLE_OPERATORS:
        return
    group, opset = operators.OPERATOR_GROUPS[node.op], state.current_program.opset
    replacements = {
        operator: partial(_change_operator, node_index, operator)
        for operator in group
        if operator != node.op and schemas.has_schema(operator, opset)
    }
    for operator in group[: min(group.index(node.op), MAX_GROUP_ALTERNATIVES)]:
        if operator in replacements and fails_after_edit(state, replacements[operator]):
            if any(fails_after_edit(state, edit) for other, edit in replacements.items() if other != operator):
                yield replacements[operator]
            return


def _propose_reshapes(types: Types, node_index: int, node: Node) -> Iterator[Edit]:
    input_shape = types[node.inputs[0]].shape if node.get_input(0) in types else None
    if node.op not in SELECTING_OPERATORS or not input_shape:
        return
    result_shape = types[node.outputs[0]].shape
    if node.op != "Reshape":
        if result_shape and math.prod(result_shape) == math.prod(input_shape):
            yield partial(_replace_with_reshape, node_index, result_shape)
        else:
            yield partial(_replace_with_reshape, node_index, input_shape)
    elif 0 in input_shape and result_shape != input_shape:
        # A Reshape between two different empty shapes prevents the empty dimension from being enlarged.
        yield partial(_replace_with_reshape, node_index, input_shape)


def _change_operator(node_index: int, operator: str, program: Program) -> None:
    edits.change_operator(program, program.list_all_nodes()[node_index], operator)


def _replace_with_placeholder_source(
    state: ReductionState, node_index: int, result: str, as_input: bool, program: Program
) -> None:
    source = next(edits.generate_unique_names(program, "source"))
    # `replace_node` keeps only the first output.
    program.nodes[node_index].outputs.sort(key=lambda output: output != result)
    (program.inputs if as_input else program.weights)[source] = np.asarray(-state.get_values([result])[result])
    replace_node(node_index, PLACEHOLDER_OPERATOR, [source], program)


def _replace_with_equal_placeholders(state: ReductionState, node_indices: list[int], program: Program) -> None:
    first, *others = node_indices
    _replace_with_placeholder_source(state, first, program.nodes[first].outputs[0], True, program)
    for node_index in others:
        replace_node(node_index, PLACEHOLDER_OPERATOR, program.nodes[first].inputs[:], program)


def _replace_with_transpose(
    state: ReductionState, node_index: int, permutation: tuple[int, ...], program: Program
) -> None:
    source, node = next(edits.generate_unique_names(program, "source")), program.nodes[node_index]
    value = state.get_values(node.outputs[:1])[node.outputs[0]]
    if value.ndim != len(permutation):
        raise NotApplicableError
    program.inputs[source] = value.transpose(invert_permutation(permutation)).copy()
    replace_node(node_index, "Transpose", [source], program)
    node.attrs = {"perm": list(permutation)}


def _replace_with_reshape(node_index: int, shape: tuple[int, ...], program: Program) -> None:
    shape_name = next(edits.generate_unique_names(program, "shape"))
    program.weights[shape_name] = np.array(shape, np.int64)
    replace_node(node_index, "Reshape", [program.list_all_nodes()[node_index].inputs[0], shape_name], program)
