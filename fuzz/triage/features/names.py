"""Features of the names of nodes and values, and of their scopes."""

import re
from collections.abc import Iterator
from functools import partial

from ...programs import edits
from ...programs.program import Graph, Node, Program, Subgraph
from .feature import Feature, GraphIndex
from .keys import FeatureKey

# The reducer assigns these names, and no optimizer generates one.
SHORT_NAME_PATTERN = re.compile(r"[a-z]\d*")


def extract_node_name_features(graph_index: GraphIndex) -> Iterator[Feature]:
    if any(node.name for node in graph_index.nodes):
        yield Feature(FeatureKey.NODE_NAMES, _remove_node_names)


def extract_scope_name_features(graph_index: GraphIndex) -> Iterator[Feature]:
    program = graph_index.program
    outer_names, earlier_names = {*program.inputs, *_list_local_names(program)}, set[str]()
    for subgraph_index, subgraph in enumerate(program.get_graphs()[1:], start=1):
        local_names = _list_local_names(subgraph)
        for key, other_names in (
            (FeatureKey.SHADOWED_NAME, outer_names),
            (FeatureKey.REUSED_LOCAL_NAME, earlier_names),
        ):
            if reused_names := [name for name in local_names if name in other_names]:
                yield Feature(key, partial(_rename_values, subgraph_index, reused_names))
        earlier_names.update(name for name in local_names if name not in outer_names)
        if len(set(subgraph.outputs)) < len(subgraph.outputs):
            yield Feature(FeatureKey.REPEATED_SUBGRAPH_OUTPUT, partial(_copy_repeated_outputs, subgraph_index))


def extract_value_name_features(graph_index: GraphIndex) -> Iterator[Feature]:
    """Yield a feature for each name that could collide with one that an optimizer generates, longest first."""
    for name in sorted(edits.get_value_names(graph_index.program), key=lambda name: (-len(name), name)):
        if name and not SHORT_NAME_PATTERN.fullmatch(name):
            yield Feature(FeatureKey.VALUE_NAME, partial(_rename_values, 0, [name]), value=repr(name))


def _list_local_names(graph: Graph) -> list[str]:
    parameters = graph.parameters if isinstance(graph, Subgraph) else ()
    return [*parameters, *graph.weights, *(name for node in graph.nodes for name in node.outputs if name)]


def _remove_node_names(program: Program) -> None:
    for node in program.list_all_nodes():
        node.name = ""


def _rename_values(scope_index: int, names: list[str], program: Program) -> None:
    new_names = dict(zip(names, edits.generate_unique_names(program, "v")))
    edits.rename_values(program.get_graphs()[scope_index], new_names)


def _copy_repeated_outputs(scope_index: int, program: Program) -> None:
    subgraph, unique_names = program.get_graphs()[scope_index], edits.generate_unique_names(program, "v")
    for output_index, name in enumerate(subgraph.outputs):
        if name in subgraph.outputs[:output_index]:
            subgraph.outputs[output_index] = next(unique_names)
            subgraph.nodes.append(Node("Identity", [name], [subgraph.outputs[output_index]]))
