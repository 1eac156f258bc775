"""Makes value names unique across scopes, because types, ranges and perturbations are looked up by name."""

from ..programs import edits
from ..programs.program import Graph, Program, Subgraph


def has_reused_names(program: Program) -> bool:
    """Return whether a subgraph shadows an outer name, or uses a name of a sibling."""
    graphs = program.get_graphs()
    if len(graphs) == 1:
        return False
    names = [name for graph in graphs for name in _get_defined_names(graph)]
    return len(names) > len(set(names))


def rename_reused_names(program: Program) -> Program:
    result = program.copy()
    unique_names, used_names = edits.generate_unique_names(result, "local"), set[str]()
    # An outer graph comes before the graphs nested in it, and so keeps its names.
    for graph in result.get_graphs():
        if reused_names := _get_defined_names(graph) & used_names:
            edits.rename_values(graph, {name: next(unique_names) for name in sorted(reused_names)})
        used_names |= _get_defined_names(graph)
    return result


def _get_defined_names(graph: Graph) -> set[str]:
    names = {*graph.weights, *(name for node in graph.nodes for name in node.outputs if name)}
    if isinstance(graph, Program):
        return names | graph.inputs.keys()
    return names | graph.parameters.keys() if isinstance(graph, Subgraph) else names
