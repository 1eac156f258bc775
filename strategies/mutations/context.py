"""Mutations of the context in which a pass meets a pattern: the producers of its operands, and the node order."""

import numpy as np

from ...programs import dtypes, edits
from ..builder import Builder
from ..layers.indexing import split_evenly
from .candidates import get_data_arrays, get_data_node_inputs, get_intermediate_names
from .graph_edits import add_consumer, insert_after
from .mutation import pick_candidate, register_mutation, require_applicable


@register_mutation(key="operand-has-identity-output", weight=4)
def expose_operand_through_identity(builder: Builder) -> None:
    """Give an operand a producer, and also return it through an Identity.

    Removing that Identity renames the producer's output, which exposes any edge that another pass failed to update.
    """
    program = builder.program
    input_names = [name for name in get_data_arrays(program) if name in program.inputs]
    name = pick_candidate(builder, input_names * 2 + get_intermediate_names(program))
    if name in program.inputs:
        array = program.inputs[name]
        require_applicable(array.dtype.kind in "fi", "Neg does not support the type of the input")
        program.inputs[name] = np.asarray(-array)
        insert_after(builder, name, builder.Neg)
        name = program.nodes[-1].outputs[0]
    builder.output(builder.Identity(builder[name]))


@register_mutation(key="any-output-index", weight=3)
def route_through_split(builder: Builder) -> None:
    """Make an operand any output of a Split, to find passes that confuse output indices or input indices."""
    node, input_index, name = pick_candidate(builder, get_data_node_inputs(builder.program))
    x = builder[name]
    require_applicable(x.rank and all(x.shape) and dtypes.is_native(x.dtype), "the operand cannot be split")
    part_count = builder.pick((2, 3))
    output_index = builder.pick(range(part_count - 1, -1, -1))
    parts = [x if index == output_index else builder.input(x.shape, x.dtype) for index in range(part_count)]
    outputs = split_evenly(builder, builder.Concat(*parts, axis=0), part_count)
    if builder.one_in(2):
        node.inputs[input_index] = outputs[output_index].name
    else:
        for consumer in builder.program.nodes[:-2]:
            consumer.inputs = [outputs[output_index].name if each == name else each for each in consumer.inputs]
    if builder.one_in(2):
        builder.output(add_consumer(builder, outputs[output_index - 1]))


@register_mutation(key="node-order", weight=3)
def shuffle_node_order(builder: Builder) -> None:
    """List the nodes of each graph in another topological order. Passes visit nodes and edges in that order."""
    graphs = builder.program.get_graphs()
    original_orders = [list(graph.nodes) for graph in graphs]
    for graph in graphs:
        graph.nodes = builder.shuffled(reversed(graph.nodes))
        edits.sort_nodes(graph)
    require_applicable([graph.nodes for graph in graphs] != original_orders, "the order did not change")
