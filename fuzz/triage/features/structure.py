"""Features of the model's structure: functions, subgraphs, serialization, the opset, and where values are defined."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ...programs import edits
from ...programs.build import cast_non_native_io
from ...programs.operators import BROADCASTING
from ...programs.program import DEFAULT_OPSET, Array, Program, Subgraph
from .feature import Feature, GraphIndex, Specificity
from .keys import FeatureKey

SUBGRAPH_ATTRIBUTES = {"If": ("then_branch", "else_branch"), "Loop": ("body",)}
# A program that cannot move to DEFAULT_OPSET moves to the first of these in which it still fails.
FALLBACK_OPSETS = (18, 19, 21)
# Any operand of these operators can be data.
SYMMETRIC_OPERATORS = BROADCASTING | {"Concat", "If", "Range"}


def extract_scope_features(graph_index: GraphIndex) -> Iterator[Feature]:
    if graph_index.program.functions:
        yield Feature(FeatureKey.INSIDE_FUNCTION, _inline_functions)
    yield from get_hoist_features(graph_index.program)


def get_hoist_features(program: Program) -> Iterator[Feature]:
    """Yield a feature for each If branch and Loop body of the main graph. Its edit moves that subgraph out."""
    for node_index, node in enumerate(program.nodes):
        for key in SUBGRAPH_ATTRIBUTES.get(node.op, ()):
            if key in node.attrs:
                yield Feature(
                    FeatureKey.INSIDE_SUBGRAPH, partial(_hoist_subgraph, node_index, key), arguments=(node.op,)
                )


def _inline_functions(program: Program) -> None:
    vars(program).update(vars(edits.inline_functions(program)))
    # The optimizer saw the unused nodes of a function too. As outputs, they survive dead code removal.
    consumed_names = program.get_consumers().keys()
    program.outputs += [node.outputs[0] for node in program.nodes if consumed_names.isdisjoint(node.outputs)]
    cast_non_native_io(program)


def _hoist_subgraph(node_index: int, key: str, program: Program) -> None:
    """Replace an If with its branch `key`, or a Loop with its first iteration."""
    node = program.nodes[node_index]
    subgraph: Subgraph = node.attrs[key]
    # The first output of a Loop body is its condition.
    results = subgraph.outputs[1:] if node.op == "Loop" else subgraph.outputs
    initial_values = edits.bind_first_iteration(program, node, subgraph)
    # The subgraph computed its unused results too. As outputs, they survive dead code removal.
    referenced_names = {name for other in program.nodes for name in other.get_referenced_names()}
    program.outputs += [name for name in node.outputs if name not in referenced_names]
    program.nodes[node_index : node_index + 1] = subgraph.nodes
    program.weights |= subgraph.weights
    for old_name, new_name in [*zip(node.outputs, results), *initial_values.items()]:
        edits.replace_uses(program, old_name, new_name)
        if old_name in program.type_hints and node.op == "If":
            program.type_hints[new_name] = program.type_hints[old_name]
    cast_non_native_io(program)


def extract_serialization_features(graph_index: GraphIndex) -> Iterator[Feature]:
    if not graph_index.program.has_value_info:
        yield Feature(FeatureKey.NO_VALUE_INFO, _enable_value_info, Specificity.MEDIUM)
    if not graph_index.program.uses_raw_data:
        yield Feature(FeatureKey.NO_RAW_DATA, _enable_raw_data)


def _enable_value_info(program: Program) -> None:
    program.has_value_info = True


def _enable_raw_data(program: Program) -> None:
    program.uses_raw_data = True


def extract_opset_features(graph_index: GraphIndex) -> Iterator[Feature]:
    opset = graph_index.program.opset
    # A function imports its own opset, which `convert_opset` does not change.
    if opset == DEFAULT_OPSET or graph_index.program.functions:
        return
    key = FeatureKey.OLD_OPSET if opset < DEFAULT_OPSET else FeatureKey.NEW_OPSET
    yield Feature(key, partial(edits.convert_opset, opset=DEFAULT_OPSET), Specificity.MEDIUM, value=opset)
    for fallback_opset in FALLBACK_OPSETS:
        if fallback_opset < opset:
            yield Feature(FeatureKey.FALLBACK_OPSET, partial(edits.convert_opset, opset=fallback_opset))


def extract_input_features(graph_index: GraphIndex) -> Iterator[Feature]:
    """In the simplest program, the first data tensor is the only input and every other tensor is an initializer."""
    program, nodes, data_tensors = graph_index.program, graph_index.nodes, graph_index.data_tensors
    input_names = [name for name in program.inputs if name in graph_index.consumers]
    if not input_names and nodes and nodes[0].get_input(0) in data_tensors:
        yield Feature(FeatureKey.NO_INPUT, partial(_convert_weight_to_input, nodes[0].inputs[0]))
    operand_names = (name for node in nodes for name in node.inputs)
    first_data_input = next((name for name in operand_names if name in program.inputs and name in data_tensors), None)
    for name in input_names:
        edit = partial(_convert_input_to_weight, name)
        if name in program.weights:
            yield Feature(FeatureKey.INPUT_HAS_DEFAULT, partial(_remove_weight, name))
            yield Feature(FeatureKey.OVERRIDDEN_INITIALIZER, edit)
        elif name != first_data_input:
            is_typical = _is_typical_input(graph_index, name)
            key = FeatureKey.EXTRA_DATA_INPUT if is_typical else FeatureKey.NON_CONSTANT_OPERAND
            yield Feature(key, edit, Specificity.MEDIUM)


def _is_typical_input(graph_index: GraphIndex, name: str) -> bool:
    """A second data tensor is typical as an input. A weight, a bound or a scalar is typically constant."""
    # A shape operand of unknown length exists to make a rank unknown, which DYNAMIC_DIMENSION reports.
    if name in graph_index.shape_operands and name in graph_index.program.symbolic_dims:
        return True
    if name in graph_index.quantization_parameters:
        return False
    consumer = graph_index.consumers[name][0]
    is_scalar = graph_index.program.inputs[name].size == 1
    return consumer.inputs[0] == name or (consumer.op in SYMMETRIC_OPERATORS and not is_scalar)


def _convert_input_to_weight(name: str, program: Program) -> None:
    program.weights[name] = program.inputs.pop(name)
    program.symbolic_dims.pop(name, None)


def _convert_weight_to_input(name: str, program: Program) -> None:
    program.inputs[name] = program.weights.pop(name)


def _remove_weight(name: str, program: Program) -> None:
    del program.weights[name]


def extract_constant_node_features(graph_index: GraphIndex) -> Iterator[Feature]:
    for node_index, node in enumerate(graph_index.nodes):
        if node.op == "Constant":
            # A Constant has exactly one attribute: value, value_float, value_ints and so on.
            key, value = next(iter(node.attrs.items()))
            array = np.asarray(value, np.float32 if "float" in key else None)
            yield Feature(FeatureKey.CONSTANT_NODE, partial(_convert_node_to_weight, node_index, array))


def _convert_node_to_weight(node_index: int, value: Array, program: Program) -> None:
    node = program.list_all_nodes()[node_index]
    program.weights[node.outputs[0]] = value
    for graph in program.get_graphs():
        graph.nodes = [other for other in graph.nodes if other is not node]
