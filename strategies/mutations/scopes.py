"""Mutations that move the whole graph into an If branch, a Loop body or a local function."""

import numpy as np
from onnx import helper

from ...programs import edits
from ...programs.convert import to_model
from ...programs.program import Node, Program, Subgraph
from ..builder import LOOP_CONDITION_TYPE, LOOP_COUNTER_TYPE, Builder, Value
from .candidates import get_constant_names
from .graph_edits import declare_output_ranks
from .mutation import register_mutation, require_applicable

FUNCTION_DOMAIN = "local"
FUNCTION_NAME = "Pattern"
LOOP_TRIP_COUNT = 2


def draw_if_condition(builder: Builder) -> Value:
    """Add a true condition: a graph input, or a constant, with which an optimizer inlines the branch."""
    return builder.constant(True) if builder.one_in(3) else builder.fed(np.array(True))


def _extract_subgraph(builder: Builder) -> Subgraph:
    """Move all nodes into a subgraph with new output names. The caller adds a node that produces the graph outputs."""
    program = builder.program
    require_applicable(not any(node.domain for node in program.nodes), "a node is outside the default domain")
    require_applicable(set(program.outputs) <= set(program.get_producers()), "a graph output has no producer")
    declare_output_ranks(builder)
    subgraph = Subgraph(program.nodes, {}, list(program.outputs))
    edits.rename_values(subgraph, {name: builder.generate_name("t") for name in program.outputs})
    program.nodes = []
    return subgraph


@register_mutation(key="inside-if", weight=2)
def move_into_if(builder: Builder) -> None:
    """Copy the graph into both branches of an If. The taken branch sometimes has its own initializers."""
    program = builder.program
    then_branch = _extract_subgraph(builder)
    else_branch = then_branch.copy()
    new_names = {
        name: builder.generate_name("t") for node in else_branch.list_all_nodes() for name in node.outputs if name
    }
    edits.rename_values(else_branch, new_names)
    if builder.one_in(2):
        for name in get_constant_names(program):
            local_name = builder.generate_name("k")
            then_branch.weights[local_name] = program.weights[name]
            edits.replace_uses(then_branch, name, local_name)
    condition = draw_if_condition(builder)
    branches = {"then_branch": then_branch, "else_branch": else_branch}
    program.nodes.append(Node("If", [condition.name], list(program.outputs), branches))


@register_mutation(key="inside-loop", weight=1)
def move_into_loop(builder: Builder) -> None:
    """Move the graph into the body of a Loop, with its outputs as scan outputs."""
    body = _extract_subgraph(builder)
    counter, condition = builder.generate_name("p"), builder.generate_name("p")
    next_condition = builder.generate_name("t")
    body.parameters = {counter: LOOP_COUNTER_TYPE, condition: LOOP_CONDITION_TYPE}
    body.nodes.append(Node("Identity", [condition], [next_condition]))
    body.outputs.insert(0, next_condition)
    scan_outputs = builder.ops("Loop", len(builder.program.outputs), LOOP_TRIP_COUNT, True, body=body)
    builder.program.outputs = [output.name for output in scan_outputs]


@register_mutation(key="inside-function", weight=1)
def move_into_function(builder: Builder) -> None:
    """Move the graph into a local function that takes the graph inputs and initializers as arguments."""
    program = builder.program
    require_applicable(not program.functions, "the program already has a local function")
    body = _extract_subgraph(builder)
    arguments = list(program.get_inputs_and_weights())
    node_protos = to_model(Program(body.nodes, opset=builder.opset)).graph.node
    opset_imports = [helper.make_opsetid("", builder.opset)]
    function = helper.make_function(FUNCTION_DOMAIN, FUNCTION_NAME, arguments, body.outputs, node_protos, opset_imports)
    program.functions = (function.SerializeToString(),)
    program.nodes.append(Node(FUNCTION_NAME, arguments, list(program.outputs), domain=FUNCTION_DOMAIN))
