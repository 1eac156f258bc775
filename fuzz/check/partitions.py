"""Splits a deep model into overlapping partitions, whose envelopes are too narrow to mask a bug."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from ..oracle.execution import JobRunner
from ..oracle.value_ranges import observe_values
from ..programs import edits
from ..programs.build import CompiledProgram, compile_program
from ..programs.program import Node, Program, TensorType
from ..targets.jobs import UnfusedJob

# Partitions overlap by half, so any pattern of up to half this size is complete in one of them.
PARTITION_NODE_COUNT = 80


class Partition(NamedTuple):
    nodes: list[Node]
    input_names: list[str]
    output_names: list[str]


def has_partitions(compiled: CompiledProgram) -> bool:
    """Return whether the model is split, and every node is in a partition that is much smaller than the model."""
    program = compiled.program
    input_dependent = edits.get_dependent_values(program, program.inputs)
    if program.functions or any(len(graph.nodes) > PARTITION_NODE_COUNT for graph in program.get_graphs()[1:]):
        return False
    return sum(not input_dependent.isdisjoint(node.outputs) for node in program.nodes) > PARTITION_NODE_COUNT


def generate_partitions(runner: JobRunner, compiled: CompiledProgram) -> Iterator[CompiledProgram]:
    """Yield each partition as a program whose inputs have the values that the whole model computes for them."""
    program = compiled.program
    input_dependent = edits.get_dependent_values(program, program.inputs)
    variable_nodes = [node for node in program.nodes if not input_dependent.isdisjoint(node.outputs)]
    partitions = list(_split_nodes(variable_nodes, input_dependent, program.outputs))
    boundary_names = [name for partition in partitions for name in partition.input_names + partition.output_names]
    values = observe_values(runner, program, {}, list(dict.fromkeys(boundary_names)), UnfusedJob).outputs
    constant_indices = {
        name: index
        for index, node in enumerate(program.nodes)
        if input_dependent.isdisjoint(node.outputs)
        for name in node.outputs
    }
    for partition in partitions:
        # A sequence cannot be an input, and is not compared as an output.
        output_names = [name for name in partition.output_names if name in values]
        if not output_names or not values.keys() >= set(partition.input_names):
            continue
        nodes = _find_constant_ancestors(program, constant_indices, partition.nodes) + partition.nodes
        part = _extract_nodes(program, nodes)
        part.inputs, part.outputs = {name: values[name] for name in partition.input_names}, output_names
        part.type_hints |= {name: TensorType(values[name].dtype, (None,) * values[name].ndim) for name in part.outputs}
        edits.remove_dead_code(part)
        yield compile_program(part, strict=False)


def _find_constant_ancestors(program: Program, constant_indices: Mapping[str, int], nodes: list[Node]) -> list[Node]:
    """`constant_indices` has the index of the producer of each result that depends on no input."""
    indices: set[int] = set()
    pending_nodes = nodes[:]
    while pending_nodes:
        names = pending_nodes.pop().get_referenced_names()
        new_indices = {constant_indices[name] for name in names if name in constant_indices} - indices
        indices |= new_indices
        pending_nodes += [program.nodes[index] for index in new_indices]
    return [program.nodes[index] for index in sorted(indices)]


def _extract_nodes(program: Program, nodes: list[Node]) -> Program:
    """Return a program of `nodes` without inputs. Its cost is independent of the size of `program`."""
    names = dict.fromkeys(name for node in nodes for name in (*node.get_referenced_names(), *node.outputs))
    weights = {name: program.weights[name] for name in names if name in program.weights}
    type_hints = {name: program.type_hints[name] for name in names if name in program.type_hints}
    return replace(program, nodes=nodes, weights=weights, type_hints=type_hints, inputs={}, symbolic_dims={}).copy()


def _split_nodes(nodes: list[Node], input_dependent: set[str], model_outputs: list[str]) -> Iterator[Partition]:
    if len(nodes) <= PARTITION_NODE_COUNT:
        return
    last_use_indices = {name: index for index, node in enumerate(nodes) for name in node.get_referenced_names()}
    last_use_indices |= dict.fromkeys(model_outputs, len(nodes))
    stride = PARTITION_NODE_COUNT // 2
    for start in range(0, len(nodes) - stride, stride):
        members = nodes[start : start + PARTITION_NODE_COUNT]
        results = [name for node in members for name in node.outputs]
        operands = [name for node in members for name in node.get_referenced_names()]
        yield Partition(
            members,
            input_names=[name for name in operands if name in input_dependent and name not in results],
            output_names=[name for name in results if last_use_indices.get(name, 0) >= start + len(members)],
        )
