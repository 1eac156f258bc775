"""Reduction stages that remove outputs, nodes and operands. Node indices refer to `Program.list_all_nodes()`."""

from collections.abc import Iterator, Sequence
from functools import partial

from ...programs import dtypes, edits
from ...programs.build import Types
from ...programs.edits import Edit
from ...programs.program import Node, Program, TensorType
from ..reduction_state import MAX_BYPASS_NODES, MAX_EXHAUSTIVE_NODES, ReductionState

# Replaces a node that is needed only as a producer or a consumer. No optimizer has a pattern that contains it.
PLACEHOLDER_OPERATOR = "Neg"
VARIADIC_OPERATORS = ("Sum", "Min", "Max", "Mean", "Concat")


def list_editable_nodes(state: ReductionState) -> list[tuple[int, Node]]:
    pattern_names, all_nodes = state.get_pattern_names(), state.current_program.list_all_nodes()
    return [(node_index, node) for node_index, node in enumerate(all_nodes) if node.outputs[0] not in pattern_names]


def propose_output_removals(state: ReductionState) -> Iterator[Edit]:
    outputs = state.current_program.outputs
    chunk_size = len(outputs) // 2
    while chunk_size:
        for start in range(0, len(outputs), chunk_size):
            yield partial(_set_outputs, outputs[:start] + outputs[start + chunk_size :])
        chunk_size //= 2


def propose_branch_truncations(state: ReductionState) -> Iterator[Edit]:
    """Make a large branch of an If return an early result. Cuts do not reach it, and bypasses remove one node each."""
    for node_index, node in enumerate(state.current_program.nodes):
        for key in ("then_branch", "else_branch") if node.op == "If" else ():
            if (node_count := len(node.attrs[key].nodes)) > MAX_EXHAUSTIVE_NODES:
                for last_index in (0, node_count // 4, node_count // 2):
                    yield partial(_truncate_branch, node_index, key, last_index)


def propose_single_node_cuts(state: ReductionState) -> Iterator[Edit]:
    yield from propose_output_removals(state)
    for node_index, _ in reversed(list_editable_nodes(state)):
        if node_index < len(state.current_program.nodes):
            yield partial(cut_nodes, state, range(node_index, node_index + 1))


def propose_node_removals(state: ReductionState) -> Iterator[Edit]:
    program, types = state.current_program, state.compiled.types
    consumers, constants = program.get_consumers(), program.get_constants()
    first_results: dict[tuple[str, ...], str] = {}
    # A pattern may have optional nodes, which no cut removes.
    indexed_nodes = (
        list_editable_nodes(state) if len(program.nodes) > MAX_BYPASS_NODES else enumerate(program.list_all_nodes())
    )
    for node_index, node in indexed_nodes:
        result = node.outputs[0]
        # An optimizer merges a node with an earlier duplicate, whose result then has two consumers.
        key = (node.op, *(name for name in node.inputs if name not in constants))
        duplicate_result = first_results.setdefault(key, result)
        if duplicate_result != result and types.get(duplicate_result) == types.get(result):
            yield partial(bypass_node, node_index, duplicate_result)
        for name in dict.fromkeys(node.inputs):
            if name and _have_same_dtype(types, name, result):
                yield partial(bypass_node, node_index, name)
        shares_operands = node.get_subgraphs() or any(len(consumers[name]) > 1 for name in node.inputs if name)
        if shares_operands and node_index < len(program.nodes):
            yield partial(cut_nodes, state, range(node_index, node_index + 1), expose_operands=True)
            if result not in consumers and len(set(node.inputs) - {*constants, ""}) > 1:
                yield partial(_split_consumer, node_index)
        if node.op == "If" and len(node.outputs) > 1:
            for output_index, name in enumerate(node.outputs):
                if name not in consumers:
                    yield partial(_remove_branch_output, node_index, output_index)
        if node.op in VARIADIC_OPERATORS and len(node.inputs) > 2:
            for input_index in range(len(node.inputs)):
                yield partial(_remove_operand, node_index, input_index)


def cut_nodes(
    state: ReductionState, node_indices: Sequence[int], program: Program, expose_operands: bool = False
) -> None:
    """Remove top-level nodes. Their results become inputs or weights with the values that they had.

    A computed operand becomes an output if it has no other consumer, or always with `expose_operands`.
    """
    types = state.compiled.types
    input_dependent = edits.get_dependent_values(program, program.inputs)
    removed_nodes = dict.fromkeys(program.nodes[node_index] for node_index in node_indices)
    program.nodes = [node for node in program.nodes if node not in removed_nodes]
    removed_results = {name for node in removed_nodes for name in node.outputs}
    referenced = dict.fromkeys(name for node in program.nodes for name in node.get_referenced_names())
    computed = {name for node in program.nodes for name in node.outputs} - program.sequence_types.keys()
    new_outputs = [
        name
        for node in removed_nodes
        for name in node.get_referenced_names()
        if name in computed and name in input_dependent and (expose_operands or name not in referenced)
    ]
    program.outputs = [name for name in program.outputs if name not in removed_results] + new_outputs
    missing_operands = [name for name in referenced if name in removed_results]
    # An output must declare its rank.
    outputs_without_rank = [name for name in new_outputs if name not in types or types[name].dims is None]
    for name, value in state.get_values(list(dict.fromkeys(missing_operands + outputs_without_rank))).items():
        if name in outputs_without_rank:
            program.type_hints[name] = TensorType(value.dtype, (None,) * value.ndim)
        elif name not in input_dependent:
            program.weights[name] = value
        else:
            program.inputs[name] = value
            dims = types[name].dims if name in types else None
            if dims and len(dims) == value.ndim and types[name].shape is None:
                program.symbolic_dims[name] = dims


def bypass_node(node_index: int, replacement: str, program: Program) -> None:
    """Make the consumers of the node's first result read `replacement`."""
    edits.replace_uses(program, program.list_all_nodes()[node_index].outputs[0], replacement)


def replace_node(node_index: int, operator: str, inputs: list[str], program: Program) -> None:
    """Replace the node with a single-output `operator` of `inputs`. A Cast converts to float."""
    node = program.list_all_nodes()[node_index]
    program.outputs = [name for name in program.outputs if name not in node.outputs[1:]] or node.outputs[:1]
    program.type_hints.pop(node.outputs[0], None)
    node.op, node.domain, node.inputs, node.outputs = operator, "", inputs, node.outputs[:1]
    node.attrs = {"to": dtypes.to_onnx_type(dtypes.FLOAT32)} if operator == "Cast" else {}


def _have_same_dtype(types: Types, first: str, second: str) -> bool:
    """Two values of unknown type may have the same one."""
    if first in types and second in types:
        return types[first].dtype == types[second].dtype
    return first not in types and second not in types


def _set_outputs(outputs: list[str], program: Program) -> None:
    program.outputs = outputs


def _truncate_branch(node_index: int, key: str, last_index: int, program: Program) -> None:
    branch = program.nodes[node_index].attrs[key]
    # Only the first result is replaced, because outputs that become equal would be a new feature.
    old_name, new_name = branch.outputs[0], branch.nodes[last_index].outputs[0]
    branch.outputs = [new_name if name == old_name else name for name in branch.outputs]


def _split_consumer(node_index: int, program: Program) -> None:
    """Replace a final node with one placeholder for each operand, in case it is needed only as a second consumer."""
    node, unique_names = program.nodes.pop(node_index), edits.generate_unique_names(program, "read")
    consumers = [
        Node(PLACEHOLDER_OPERATOR, [name], [next(unique_names)]) for name in dict.fromkeys(node.inputs) if name
    ]
    program.nodes += consumers
    program.outputs = [name for name in program.outputs if name not in node.outputs]
    program.outputs += [consumer.outputs[0] for consumer in consumers]


def _remove_branch_output(node_index: int, output_index: int, program: Program) -> None:
    node = program.list_all_nodes()[node_index]
    program.outputs = [name for name in program.outputs if name != node.outputs[output_index]]
    for outputs in (node.outputs, *(branch.outputs for branch in node.get_subgraphs())):
        del outputs[output_index]


def _remove_operand(node_index: int, input_index: int, program: Program) -> None:
    del program.list_all_nodes()[node_index].inputs[input_index]
