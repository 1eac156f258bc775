"""Mutations of the graph around a pattern: extra consumers, extra producers, and copies of the pattern."""

from collections.abc import Callable

import numpy as np

from ...programs import dtypes, edits
from ..attributes import draw_permutation, invert_permutation
from ..builder import Builder, Value
from ..layers.indexing import split_evenly
from ..layers.no_op import add_no_op
from ..layers.registry import add_random_layer
from .candidates import (
    get_data_arrays,
    get_data_inputs,
    get_data_node_inputs,
    get_float_node_outputs,
    get_intermediate_names,
)
from .graph_edits import add_consumer, insert_after
from .mutation import pick_candidate, register_mutation, require_applicable


@register_mutation(key="intermediate-is-output", weight=6)
def expose_intermediate(builder: Builder) -> None:
    """Make an intermediate a graph output."""
    builder.output(builder[pick_candidate(builder, get_intermediate_names(builder.program))])


@register_mutation(key="several-readers", weight=2)
def add_boundary_consumers(builder: Builder) -> None:
    """Add two uses of a graph input or output: two nodes, one node that takes it twice, or a node and an output."""
    program = builder.program
    name = pick_candidate(builder, [*program.outputs, *get_data_inputs(program)])
    if name in program.outputs and not builder.one_in(3):
        program.outputs.remove(name)
    x = builder[name]
    match builder.pick(("two nodes", "one node", "node and output")):
        case "two nodes":
            builder.output(add_consumer(builder, x), builder.Identity(x))
        case "one node":
            builder.output(builder.Concat(x, x, axis=0))
        case _:
            builder.output(add_consumer(builder, x), x)


@register_mutation(key="second-reader", weight=5)
def add_intermediate_consumer(builder: Builder) -> None:
    """Add a second consumer of an intermediate."""
    name = pick_candidate(builder, get_intermediate_names(builder.program))
    builder.output(add_consumer(builder, builder[name]))


@register_mutation(key="twin-reader", weight=4)
def duplicate_consumer(builder: Builder) -> None:
    """Duplicate the consumer of an intermediate, so that a pass that checks every consumer accepts both."""
    program = builder.program
    intermediates = set(get_intermediate_names(program))
    nodes = [node for node in program.nodes if not intermediates.isdisjoint(node.inputs) and not node.get_subgraphs()]
    duplicate = pick_candidate(builder, nodes).copy()
    duplicate.outputs = [builder.generate_name("t") for _ in duplicate.outputs]
    # With its own initializers, the duplicate is a common subexpression only after a pass has merged those.
    if builder.one_in(2):
        duplicate.inputs = [
            builder.constant(program.weights[name]).name if name in program.weights else name
            for name in duplicate.inputs
        ]
    program.nodes.append(duplicate)
    output = builder[duplicate.outputs[0]]
    builder.output(output if builder.one_in(2) else add_consumer(builder, output))


@register_mutation(key="read-in-subgraph", weight=3)
def add_subgraph_consumer(builder: Builder) -> None:
    """Consume a tensor in the branches of a new If, where a pass that counts explicit edges does not see the use."""
    program = builder.program
    names = [*get_intermediate_names(program) * 2, *program.get_inputs_and_weights(), *program.outputs]
    name = pick_candidate(builder, names)
    if name in program.outputs and builder.one_in(2):
        program.outputs.remove(name)
    then_branch, else_branch = (
        builder.build_subgraph(lambda: [add_consumer(builder, builder[name])]) for _ in range(2)
    )
    builder.output(builder.If(builder.fed(np.array(True)), then_branch=then_branch, else_branch=else_branch))


@register_mutation(key="no-op-inside", weight=4)
def insert_no_op(builder: Builder) -> None:
    """Insert a node that another pass eliminates on one edge."""
    node, input_index, name = pick_candidate(builder, get_data_node_inputs(builder.program))
    tensor_type = builder.get_type(name)
    no_ops: list[Callable[[Value], Value]] = [builder.Identity, lambda x: builder.cast(x, tensor_type.dtype)]
    if tensor_type.dtype == dtypes.FLOAT32:
        no_ops.append(builder.Dropout)
        if tensor_type.shape:
            no_ops.append(lambda x: add_no_op(builder, x))
    node.inputs[input_index] = builder.pick(no_ops)(builder[name]).name


@register_mutation(key="node-in-front", weight=3)
def insert_node_after_input(builder: Builder) -> None:
    """Insert a unary operator after a graph input. Many rewrite rules need their input to have a producer."""
    names = [name for name, array in get_data_inputs(builder.program).items() if dtypes.is_float(array.dtype)]
    name = pick_candidate(builder, names)
    insert_after(builder, name, builder.pick((builder.Neg, builder.Relu, builder.Abs, builder.Sigmoid)))


@register_mutation(key="later-result-in-front", weight=3)
def replace_with_second_output(builder: Builder) -> None:
    """Make an operand the second output of a Split, to find passes that reconnect output 0 of every producer."""
    program = builder.program
    arrays = {name: array for name, array in get_data_arrays(program).items() if array.ndim and array.size}
    input_names = [name for name in arrays if name in program.inputs]
    name = pick_candidate(builder, input_names * 3 + list(arrays))
    array = arrays[name]
    require_applicable(dtypes.is_native(array.dtype), "a graph input must have a NumPy dtype")
    first, second = split_evenly(builder, builder.fed(np.concatenate([np.flip(array), array])), 2)
    edits.replace_uses(program, name, second.name)
    if builder.one_in(2):
        builder.output(add_consumer(builder, first))


@register_mutation(key="node-behind", weight=3)
def append_node_to_output(builder: Builder) -> None:
    """Append an operator to a graph output. Many rewrite rules skip a node that produces a graph output."""
    outputs = builder.program.outputs
    output_index = pick_candidate(builder, range(len(outputs)))
    x = builder[outputs[output_index]]
    y = add_random_layer(builder, x) if builder.one_in(2) else add_consumer(builder, x)
    builder.program.outputs[output_index] = y.name


@register_mutation(key="node-between", weight=1)
def insert_node_after_intermediate(builder: Builder) -> None:
    """Insert a unary operator between two nodes of the pattern."""
    intermediates = set(get_intermediate_names(builder.program))
    name = pick_candidate(builder, [name for name in get_float_node_outputs(builder) if name in intermediates])
    insert_after(builder, name, builder.pick((builder.Neg, builder.Relu)))


@register_mutation(key="transposed-around", weight=1)
def insert_transposes(builder: Builder) -> None:
    """Insert a Transpose after a graph input, and its inverse before the first output if the ranks match."""
    program = builder.program
    name = pick_candidate(builder, [name for name, array in get_data_inputs(program).items() if array.ndim > 1])
    array = program.inputs[name]
    perm = draw_permutation(builder, array.ndim)
    inverse_perm = invert_permutation(perm)
    output = builder[program.outputs[0]]
    if output.rank == array.ndim:
        program.outputs[0] = builder.Transpose(output, perm=inverse_perm).name
    edits.set_tensor_value(program, name, array.transpose(inverse_perm).copy())
    insert_after(builder, name, lambda x: builder.Transpose(x, perm=perm))


@register_mutation(key="twice", weight=2)
def duplicate_pattern(builder: Builder) -> None:
    """Add a copy of the whole graph that shares its initializers, in parallel or consuming its first output."""
    program = builder.program
    duplicate = program.copy()
    input_name = pick_candidate(builder, list(program.inputs))
    output_name = program.outputs[0]
    is_chained = builder.types.get(output_name) == builder.types[input_name] and builder.one_in(2)
    computed_names = sorted(edits.get_value_names(duplicate) - set(program.get_inputs_and_weights()))
    new_names = {name: builder.generate_name("t") for name in computed_names}
    if is_chained:
        new_names[input_name] = output_name
        del program.outputs[0]
    elif builder.one_in(2):
        array = program.inputs[input_name]
        new_names[input_name] = builder.fed(np.array(np.flip(array), array.dtype)).name
    edits.rename_values(duplicate, new_names)
    program.nodes += duplicate.nodes
    program.type_hints |= duplicate.type_hints
    program.outputs += duplicate.outputs
