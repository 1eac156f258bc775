"""Mutations of names: those of nodes, those that two scopes share, and those that an optimizer generates."""

import numpy as np

from ...programs import edits, schemas
from ...programs.program import Node, Subgraph
from ..builder import Builder
from .candidates import get_data_arrays, get_float_node_outputs
from .mutation import pick_candidate, register_mutation, require_applicable
from .subgraphs import add_accumulating_loop, draw_control_flow_node, move_constants_into_subgraphs

# Names that optimizers give to new values, by an operator that their passes rewrite. A model that was optimized before
# contains them. The list comes from the sources of onnxruntime, onnxscript and onnxoptimizer.
GENERATED_NAMES = {
    "Gather": ("squeeze_axes", "splits", "UnsqueezeAxesInitializer", "SliceAxesInitializer"),
    "Slice": ("splits",),
    "MatMul": ("gemm_input_shape", "gemm_output_shape", "gemm_input_reshape_arg", "gemm_output_reshape_arg"),
    "Transpose": ("const_transpose_optimizer", "Transpose_out0"),
    "Conv": ("reorder",),
}
GENERIC_GENERATED_NAMES = ("val_0", "val_1", "_v_1", "token_0")
# Optimizers append these to the name of an existing value.
VALUE_NAME_SUFFIXES = (
    "_shape",
    "/shape",
    "_axes",
    "_min",
    "_max",
    "_bias",
    "_1",
    "_s8_2_u8",
    "/MatmulTransposeFusion/",
)
# onnxruntime appends these to the name of an existing node, which may be empty.
NODE_NAME_SUFFIXES = {"Reshape": ("_new_shape",)}
# Each reserved name costs one node, which the reducer has to remove again.
MAX_RESERVED_NAMES = 8


def _draw_generated_names(builder: Builder) -> list[str]:
    """Return names that a pass may create for this program, the most likely first."""
    program = builder.program
    names = [name for node in program.nodes for name in GENERATED_NAMES.get(node.op, ())]
    names += [node.name + suffix for node in program.nodes for suffix in NODE_NAME_SUFFIXES.get(node.op, ())]
    node = pick_candidate(builder, program.nodes)
    # An attribute that becomes an input is usually named after the operator and the input.
    names += [f"{node.op.lower()}_{name}" for name in schemas.get_schema(node.op, builder.opset).inputs[1:2]]
    value_name = builder.pick([*node.inputs, *node.outputs])
    derived_names = [value_name + suffix for suffix in VALUE_NAME_SUFFIXES]
    if builder.one_in(4):
        names.clear()
    names += builder.shuffled([*derived_names, builder.pick(GENERIC_GENERATED_NAMES)])
    defined_names = edits.get_value_names(program)
    return [name for name in dict.fromkeys(names) if name not in defined_names][:MAX_RESERVED_NAMES]


@register_mutation(key="generated-name", weight=3)
def reserve_generated_names(builder: Builder) -> None:
    """Add an independent chain of nodes whose initializers or outputs have the names that a pass would create."""
    program = builder.program
    reserved_names = _draw_generated_names(builder)
    names_initializers = not builder.one_in(4)
    result, new_names = builder.input([2]), {}
    for reserved_name in reserved_names:
        weight = builder.weight([2])
        result = builder.Sub(weight, result)
        new_names[weight.name if names_initializers else result.name] = reserved_name
    builder.output(result)
    edits.rename_values(program, new_names)


@register_mutation(key="node-names", weight=2)
def name_nodes(builder: Builder) -> None:
    """Name the nodes. Each graph numbers its own nodes, so nodes of different scopes share names."""
    if builder.one_in(3):
        draw_control_flow_node(builder)
    template = builder.pick(("{op}_{index}", "/model/{op}_{index}", "n{index}", "{op}", "{output}"))
    for graph in builder.program.get_graphs():
        for index, node in enumerate(graph.nodes):
            node.name = template.format(op=node.op, index=index, output=node.outputs[0])


def _add_equal_value(builder: Builder, name: str) -> str:
    """Return an outer value that equals `name`, so that a pass may replace `name` with it."""
    program = builder.program
    producer = next(node for node in program.nodes if name in node.outputs)
    equal_name = builder.generate_name("t")
    if producer.get_subgraphs() or builder.one_in(2):
        producer.outputs = [equal_name if output == name else output for output in producer.outputs]
        program.nodes.append(Node("Identity", [equal_name], [name]))
        return equal_name
    duplicate = producer.copy()
    duplicate.outputs = [equal_name if output == name else builder.generate_name("t") for output in producer.outputs]
    program.nodes.insert(builder.pick((0, len(program.nodes))), duplicate)
    builder.output(-builder[equal_name])
    return equal_name


@register_mutation(key="shadowed-name", weight=1)
def shadow_outer_name(builder: Builder) -> None:
    """Name a parameter or an initializer of a subgraph after an outer value that the subgraph does not use.

    The subgraph computes the same result, unless a pass makes it use that outer value or moves the local one out.
    """
    program, types = builder.program, builder.types
    captured_name = pick_candidate(builder, get_float_node_outputs(builder))
    captured = builder[captured_name]
    if builder.one_in(2):
        node = add_accumulating_loop(builder, captured)
        subgraph: Subgraph = node.attrs["body"]
        local_name = list(subgraph.parameters)[-1]
    else:
        local_name = builder.generate_name("k")
        subgraph = builder.build_subgraph(lambda: [captured + builder[local_name]])
        subgraph.weights[local_name] = builder.draw_values(captured.shape, captured.dtype)
        else_branch = builder.build_subgraph(lambda: [-captured])
        condition = builder.pick((builder.fed, builder.constant))(np.array(True))
        builder.output(builder.If(condition, then_branch=subgraph, else_branch=else_branch))
    outer_names = [*get_data_arrays(program), *(name for node in program.nodes for name in node.outputs)]
    same_type_names = [
        name for name in outer_names if name != captured_name and types.get(name) == types[captured_name]
    ]
    if same_type_names and builder.one_in(3):
        outer_name = builder.pick(same_type_names)
    else:
        outer_name = _add_equal_value(builder, captured_name)
    edits.rename_values(subgraph, {local_name: outer_name})


@register_mutation(key="branches-share-names", weight=1)
def reuse_names_in_branches(builder: Builder) -> None:
    """Number the values of each branch of an If from the same start, as exporters do. Their constants differ."""
    move_constants_into_subgraphs.apply(builder)
    node = pick_candidate(builder, [node for node in builder.program.nodes if node.op == "If"])
    prefix, shape_operands = builder.generate_name("local"), edits.get_shape_operands(builder.program)
    for branch in node.get_subgraphs():
        require_applicable(len(branch.get_graphs()) == 1, "the branch has a subgraph")
        for name, value in branch.weights.items():
            if name not in shape_operands and value.dtype.kind == "f" and builder.one_in(2):
                branch.weights[name] = np.asarray(value + value)
        computed_names = [name for each in branch.nodes if each.op != "Constant" for name in each.outputs if name]
        new_names = {name: f"{prefix}_t{index}" for index, name in enumerate(computed_names)}
        new_names |= {name: f"{prefix}_k{index}" for index, name in enumerate(builder.shuffled(branch.weights))}
        edits.rename_values(branch, new_names)
