"""Random edits, for the guards of a pass that no comparison reveals, and to vary a program that fires it."""

from collections.abc import Callable

from ...programs import dtypes, edits
from ...programs.program import Node
from ...records.pass_hints import PassHints
from ..builder import Builder
from ..operators.attribute_values import draw_attribute_value, get_attribute_rules
from ..pattern_instantiation import COMMON_NUMBERS
from . import values
from .nodes import redraw_node, repair_program, replace_operator

RandomEdit = Callable[[Builder, PassHints], object]


def _pick_node_index(builder: Builder) -> int:
    return builder.integer(0, len(builder.program.nodes) - 1)


def _pick_tensor_name(builder: Builder) -> str:
    return builder.pick(list(builder.program.get_inputs_and_weights()))


def _insert_producer(builder: Builder, hints: PassHints) -> None:
    """Put an Identity before an input or weight. The pass then compares it with the operator that it expects."""
    program = builder.program
    tensors = program.get_inputs_and_weights()
    uses = [(node, index) for node in program.nodes for index, name in enumerate(node.inputs) if name in tensors]
    # Few patterns compute their shapes and axes.
    data_uses = [(node, index) for node, index in uses if tensors[node.inputs[index]].dtype != dtypes.INT64]
    node, input_index = builder.pick(builder.usually(data_uses, uses))
    producer = Node("Identity", [node.inputs[input_index]], [builder.generate_name("t")])
    node.inputs[input_index] = producer.outputs[0]
    node_index = program.nodes.index(node)
    program.nodes.insert(node_index, producer)
    if hints.operators and builder.one_in(4):
        replace_operator(builder, node_index, builder.pick(hints.operators))


def _append_consumer(builder: Builder, hints: PassHints) -> None:
    program = builder.program
    output_index = builder.integer(0, len(program.outputs) - 1)
    program.outputs[output_index] = builder.Identity(builder[program.outputs[output_index]]).name
    if hints.operators and builder.one_in(2):
        replace_operator(builder, len(program.nodes) - 1, builder.pick(hints.operators))


def _add_sibling(builder: Builder, hints: PassHints) -> None:
    """Copy a node and its dependent nodes, with weights of their own, for a pass that merges parallel branches."""
    program = builder.program
    dependent_names = edits.get_dependent_values(program, builder.pick(program.nodes).outputs)
    new_names = {name: builder.generate_name("t") for name in sorted(dependent_names) if name}
    for node in [node.copy() for node in program.nodes if node.outputs[0] in new_names]:
        for name in program.weights.keys() & node.inputs:
            new_names.setdefault(name, f"{name}_{new_names[node.outputs[0]]}")
        node.inputs, node.outputs = (
            [new_names.get(name, name) for name in names] for names in (node.inputs, node.outputs)
        )
        program.nodes.append(node)
    program.weights |= {new_names[name]: array for name, array in program.weights.items() if name in new_names}
    program.outputs += [new_names[name] for name in program.outputs if name in new_names]


def _bypass_node(builder: Builder, hints: PassHints) -> None:
    node = builder.pick(builder.program.nodes)
    edits.replace_uses(builder.program, node.outputs[0], node.inputs[0])
    edits.remove_dead_code(builder.program)
    repair_program(builder)


def _change_operator(builder: Builder, hints: PassHints) -> None:
    replace_operator(builder, _pick_node_index(builder), builder.pick(hints.operators))


def _redraw_operands(builder: Builder, hints: PassHints) -> None:
    node_index = _pick_node_index(builder)
    builder.require(redraw_node(builder, node_index, builder.program.nodes[node_index].op), "no-other-value")
    repair_program(builder)


def _swap_operands(builder: Builder, hints: PassHints) -> None:
    node = builder.pick([node for node in builder.program.nodes if len(node.inputs) == 2])
    node.inputs.reverse()


def _connect_operand(builder: Builder, hints: PassHints) -> None:
    program, node_index = builder.program, _pick_node_index(builder)
    input_index = builder.integer(0, len(program.nodes[node_index].inputs) - 1)
    values.set_operand(builder, node_index, input_index, builder.pick([*program.inputs, *program.get_producers()]))


def _omit_optional_part(builder: Builder, hints: PassHints) -> None:
    node = builder.pick([node for node in builder.program.nodes if node.attrs or len(node.inputs) > 2])
    if len(node.inputs) > 2 and (not node.attrs or builder.one_in(2)):
        node.inputs.pop()
    else:
        del node.attrs[builder.pick(list(node.attrs))]
    repair_program(builder)


def _change_attribute(builder: Builder, hints: PassHints) -> None:
    nodes = builder.program.nodes
    options = [(index, key) for index, node in enumerate(nodes) for key in get_attribute_rules(node.op, builder.opset)]
    node_index, key = builder.pick(options)
    values.set_node_attribute(builder, node_index, key, draw_attribute_value(builder, nodes[node_index], key))
    repair_program(builder)


def _toggle_constant(builder: Builder, hints: PassHints) -> None:
    values.toggle_constant(
        builder, builder.pick(builder.usually(list(builder.program.inputs), [_pick_tensor_name(builder)]))
    )


def _change_floats(builder: Builder, hints: PassHints) -> None:
    """Make a float operand a scalar, a uniform tensor or a random tensor."""
    arrays = builder.program.get_inputs_and_weights()
    name = builder.pick([name for name, array in arrays.items() if dtypes.is_float(array.dtype)])
    shape, number = arrays[name].shape, builder.pick((*hints.numbers, *COMMON_NUMBERS))
    uniform_values = builder.draw_values(shape, within=(number, number))
    values.set_constant(builder, name, builder.pick((number, uniform_values, builder.draw_values(shape))))


def _change_integer(builder: Builder, hints: PassHints) -> None:
    """Change an element of a shape, an axis or a bound. Most of them can also be counted from the end."""
    weights = builder.program.weights
    name = builder.pick([name for name, array in weights.items() if array.dtype.kind == "i" and array.size])
    index = builder.integer(0, weights[name].size - 1)
    old, shape = (
        int(weights[name].flat[index]),
        builder.program.get_inputs_and_weights()[_pick_tensor_name(builder)].shape,
    )
    size = builder.pick((len(shape), *shape))
    options = (old - size, old + size, old + 1, old - 1, size, 0, -1, builder.pick((*hints.numbers, 1)))
    values.set_elements(builder, name, [index], builder.pick(options))


def _change_shape(builder: Builder, hints: PassHints) -> None:
    name = _pick_tensor_name(builder)
    shape = list(builder.program.get_inputs_and_weights()[name].shape)
    if not shape or builder.one_in(3):
        values.set_rank(builder, name, len(shape) + builder.pick((1, -1)))
    elif builder.one_in(2):
        values.resize_dimension(builder, builder.pick(shape), builder.pick((2, 3, 4, 6, 8)))
    else:
        shape[builder.integer(0, len(shape) - 1)] = builder.size()
        values.set_shape(builder, [name], shape)
    repair_program(builder)


# These keep the operators of a program and their connections. An edit is repeated to make it more likely.
PARAMETER_EDITS: tuple[RandomEdit, ...] = (
    *(_change_attribute, _change_floats, _change_integer, _change_shape) * 2,
    _omit_optional_part,
    _redraw_operands,
    _swap_operands,
    _toggle_constant,
)
ALL_EDITS: tuple[RandomEdit, ...] = (
    *PARAMETER_EDITS,
    *[_insert_producer] * 7,
    _add_sibling,
    _append_consumer,
    _bypass_node,
    _change_operator,
    _connect_operand,
    _toggle_constant,
)
