"""Mutations of what crosses the boundary of a subgraph: captured values, constants and outputs."""

import numpy as np

from ...programs import dtypes, edits
from ...programs.program import Node, Subgraph
from ..builder import LOOP_CONDITION_TYPE, LOOP_COUNTER_TYPE, Builder, Value
from .candidates import get_constant_names, get_data_arrays, get_intermediate_names
from .graph_edits import add_consumer, declare_output_ranks
from .mutation import pick_candidate, register_mutation, require_applicable
from .scopes import LOOP_TRIP_COUNT, draw_if_condition, move_into_if, move_into_loop

BRANCH_KEYS = ("then_branch", "else_branch")


def draw_control_flow_node(builder: Builder) -> Node:
    """Return an If or a Loop of the main graph. If there is none, first move the graph into one."""
    if not any(node.op in ("If", "Loop") for node in builder.program.nodes):
        builder.usually(move_into_if, move_into_loop).apply(builder)
    nodes = [node for node in builder.program.nodes if node.op in ("If", "Loop") and node.get_subgraphs()]
    return pick_candidate(builder, nodes)


def add_accumulating_loop(builder: Builder, x: Value) -> Node:
    """Add a Loop whose body adds the outer-scope value `x` to its state, and make its result a graph output."""
    x_type = builder.get_type(x.name)
    require_applicable(dtypes.is_float(x_type.dtype), "the captured value is not a float tensor")
    initial_state = builder.input(x.shape, x.dtype)
    body = builder.build_subgraph(
        lambda _, condition, state: [condition, state + x], LOOP_COUNTER_TYPE, LOOP_CONDITION_TYPE, x_type
    )
    result = builder.Loop(LOOP_TRIP_COUNT, True, initial_state, body=body)
    builder.output(builder.declare_rank(result, len(x_type.dims or ()), x_type.dtype))
    return builder.program.nodes[-1]


@register_mutation(key="read-in-loop", weight=1)
def add_loop_consumer(builder: Builder) -> None:
    """Consume a tensor in the body of a new Loop."""
    program = builder.program
    name = pick_candidate(builder, [*get_intermediate_names(program) * 2, *get_data_arrays(program), *program.outputs])
    add_accumulating_loop(builder, builder[name])


@register_mutation(key="node-inside-if", weight=2)
def move_node_into_if(builder: Builder) -> None:
    """Move one node into both branches of an If, so that the pattern spans two scopes until the If is inlined."""
    program = builder.program
    node = pick_candidate(builder, [node for node in program.nodes if not node.domain and not node.get_subgraphs()])
    require_applicable(all(node.outputs), "the node omits an output")
    declare_output_ranks(builder)
    branches = {}
    for key in BRANCH_KEYS:
        inner_node = node.copy()
        inner_node.outputs = [builder.generate_name("t") for _ in node.outputs]
        branches[key] = Subgraph([inner_node], {}, list(inner_node.outputs))
    program.nodes[program.nodes.index(node)] = Node("If", [draw_if_condition(builder).name], node.outputs, branches)


@register_mutation(key="constant-scope", weight=2)
def move_constants_into_subgraphs(builder: Builder) -> None:
    """Choose for each constant of each subgraph: the outer initializer, a local initializer, or a Constant node."""
    program = builder.program
    node = draw_control_flow_node(builder)
    names = [name for name in get_constant_names(program) if name in node.get_referenced_names()]
    require_applicable(names, "no subgraph uses an outer constant")
    for subgraph in node.get_subgraphs():
        for name in names:
            local_name, value = builder.generate_name("k"), program.weights[name]
            match builder.pick(("local initializer", "constant node", "outer initializer")):
                case "local initializer":
                    subgraph.weights[local_name] = value
                case "constant node":
                    subgraph.nodes.insert(0, Node("Constant", [], [local_name], {"value": value}))
                case _:
                    continue
            edits.replace_uses(subgraph, name, local_name)


@register_mutation(key="repeated-output", weight=1)
def return_value_twice(builder: Builder) -> None:
    """Return one value as two outputs: of a subgraph, or of the main graph through two Identity nodes."""
    program = builder.program
    if builder.one_in(3):
        x = builder[pick_candidate(builder, [*program.outputs, *get_intermediate_names(program), *program.inputs])]
        builder.output(builder.Identity(x), builder.Identity(x))
        return
    node = draw_control_flow_node(builder)
    # A new output of a Loop is a scan output, which has one more axis than the output of a state.
    require_applicable(node.op == "If" or len(node.outputs) > len(node.inputs) - 2, "the Loop has no scan output")
    for subgraph in node.get_subgraphs():
        subgraph.outputs.append(subgraph.outputs[-1])
    new_name = builder.generate_name("t")
    if node.op == "If":
        # onnxruntime writes only the last of the two outputs, so the other one stays unused.
        node.outputs.insert(-1, new_name)
    else:
        node.outputs.append(new_name)
        builder.output(builder[new_name])
    if builder.one_in(2):
        program.outputs = [add_consumer(builder, builder[name]).name for name in program.outputs]


@register_mutation(key="initializer-is-subgraph-output", weight=1)
def return_local_initializer(builder: Builder) -> None:
    """Give each subgraph of a node one more output, which is a local initializer that no node produces."""
    node = draw_control_flow_node(builder)
    shape = builder.sizes(builder.pick((1, 2, 0)))
    for subgraph in node.get_subgraphs():
        subgraph.outputs.append(builder.generate_name("k"))
        subgraph.weights[subgraph.outputs[-1]] = builder.draw_values(shape, np.float32)
    node.outputs.append(builder.generate_name("t"))
    result = builder[node.outputs[-1]]
    builder.output(-result if builder.one_in(2) else result)
