"""Value names and the dependencies between values."""

import itertools
from collections.abc import Iterable, Iterator

from ..program import Graph, Node, Program, Subgraph


def get_value_names(program: Program) -> set[str]:
    """Return every name that `program` defines, in subgraphs too."""
    names = set(program.inputs)
    for graph in program.get_graphs():
        names.update(graph.weights, graph.parameters if isinstance(graph, Subgraph) else ())
        names.update(name for node in graph.nodes for name in node.outputs)
    return names


def generate_unique_names(program: Program, prefix: str = "t") -> Iterator[str]:
    """Return an infinite iterator of names, `prefix` plus a number, that `program` does not define at this call."""
    defined_names = get_value_names(program)
    return (name for number in itertools.count() if (name := f"{prefix}{number}") not in defined_names)


def replace_uses(graph: Graph, old: str, new: str) -> None:
    """Replace the value `old` with `new` in node inputs and graph outputs, also in subgraphs that do not shadow it."""
    graph.outputs = [new if name == old else name for name in graph.outputs]
    for node in graph.nodes:
        if old in node.inputs:
            node.inputs = [new if name == old else name for name in node.inputs]
        for subgraph in node.get_subgraphs():
            if not (_defines_value(subgraph, old) and _defines_value(graph, old)):
                replace_uses(subgraph, old, new)


def _defines_value(graph: Graph, name: str) -> bool:
    """Return whether `graph` itself, as opposed to an outer or inner scope, defines `name`."""
    input_names = graph.inputs if isinstance(graph, Program) else getattr(graph, "parameters", ())
    return name in input_names or name in graph.weights or any(name in node.outputs for node in graph.nodes)


def rename_values(graph: Graph, new_names: dict[str, str]) -> None:
    """Rename the definition and every use of each value that is a key of `new_names`."""

    def rename_items(names: list[str]) -> list[str]:
        return [new_names.get(name, name) for name in names]

    def rename_keys[T](table: dict[str, T]) -> dict[str, T]:
        return {new_names.get(name, name): value for name, value in table.items()}

    for scope in graph.get_graphs():
        scope.weights = rename_keys(scope.weights)
        scope.outputs = rename_items(scope.outputs)
        if isinstance(scope, Subgraph):
            scope.parameters = rename_keys(scope.parameters)
        for node in scope.nodes:
            node.inputs = rename_items(node.inputs)
            node.outputs = rename_items(node.outputs)
    if isinstance(graph, Program):
        graph.inputs = rename_keys(graph.inputs)
        graph.symbolic_dims = rename_keys(graph.symbolic_dims)
        graph.type_hints = rename_keys(graph.type_hints)


def remove_dead_code(graph: Graph) -> None:
    """Remove the nodes, weights, inputs and functions that no output depends on, and duplicate outputs."""
    # The outputs of a subgraph are matched by index, so its duplicates stay.
    if not isinstance(graph, Subgraph):
        graph.outputs = list(dict.fromkeys(graph.outputs))
    live_names = set(graph.outputs)
    live_nodes = []
    for node in reversed(graph.nodes):
        if not live_names.isdisjoint(node.outputs):
            for subgraph in node.get_subgraphs():
                remove_dead_code(subgraph)
            live_names.update(node.get_referenced_names())
            live_nodes.append(node)
    graph.nodes = live_nodes[::-1]
    graph.weights = {name: value for name, value in graph.weights.items() if name in live_names}
    if isinstance(graph, Program):
        graph.inputs = {name: value for name, value in graph.inputs.items() if name in live_names}
        if graph.functions and not any(node.domain for node in graph.list_all_nodes()):
            graph.functions = ()


def sort_nodes(graph: Graph) -> None:
    """Sort `graph.nodes` topologically. A node moves only if an earlier node depends on it."""
    producers = {name: node for node in graph.nodes for name in node.outputs}
    visited: set[Node] = set()
    sorted_nodes = []
    # An explicit stack, because a deep model exceeds Python's recursion limit.
    stack = [(node, False) for node in reversed(graph.nodes)]
    while stack:
        node, are_inputs_sorted = stack.pop()
        if are_inputs_sorted:
            sorted_nodes.append(node)
        elif node not in visited:
            visited.add(node)
            stack.append((node, True))
            stack += [(producers[name], False) for name in reversed(node.get_referenced_names()) if name in producers]
    graph.nodes = sorted_nodes


def get_dependent_values(graph: Graph, source_names: Iterable[str]) -> set[str]:
    """Return `source_names` and every node output of `graph` that depends on one of them."""
    dependent_names = set(source_names)
    for node in graph.nodes:
        if not dependent_names.isdisjoint(node.get_referenced_names()):
            dependent_names.update(name for name in node.outputs if name)
    return dependent_names
