"""Mutations of which tensor each node input consumes."""

from ...programs import dtypes, operators
from ...programs.program import TensorType
from ..attributes import draw_operand, invert_permutation
from ..builder import Builder
from .candidates import get_data_arrays, get_node_inputs
from .mutation import pick_candidate, register_mutation, require_applicable

VARIADIC_OPERATORS = ("Sum", "Min", "Max", "Mean", "Concat")
SWAPPABLE_OPERATORS = operators.BROADCASTING | {"MatMul", "Concat", "Gemm"}


@register_mutation(key="add-operand", weight=1)
def add_variadic_operand(builder: Builder) -> None:
    """Add an operand to an operator that takes any number of them."""
    node = pick_candidate(builder, [node for node in builder.program.nodes if node.op in VARIADIC_OPERATORS])
    first_operand = builder[node.get_input(0)]
    input_index = builder.integer(0, len(node.inputs))
    node.inputs.insert(input_index, draw_operand(builder, first_operand.shape, first_operand.dtype).name)


@register_mutation(key="swap-operands", weight=8)
def swap_operands(builder: Builder) -> None:
    """Swap the first two operands of a node, or the two branches of a Where."""
    nodes = [node for node in builder.program.nodes if node.op in SWAPPABLE_OPERATORS and len(set(node.inputs)) > 1]
    node = pick_candidate(builder, nodes)
    pair = slice(1, 3) if node.op == "Where" else slice(0, 2)
    node.inputs[pair] = reversed(node.inputs[pair])


@register_mutation(key="another-operand", weight=2)
def replace_repeated_operand(builder: Builder) -> None:
    """Replace one use of a tensor that is used several times by a new graph input of the same type."""
    consumers = builder.program.get_consumers()
    repeated_uses = [
        use
        for use in get_node_inputs(builder.program)
        if use.name and (len(consumers[use.name]) > 1 or use.node.inputs.count(use.name) > 1)
    ]
    node, input_index, name = pick_candidate(builder, repeated_uses)
    operand = builder[name]
    require_applicable(dtypes.is_float(operand.dtype) and operand.shape, "the operand is a scalar or not a float")
    node.inputs[input_index] = builder.input(operand.shape, operand.dtype).name


@register_mutation(key="rewired", weight=5)
def connect_earlier_tensor(builder: Builder) -> None:
    """Replace an operand by an earlier tensor of the same type, or its negation. Fusing may then create a cycle."""
    types = builder.types
    earlier_names: dict[TensorType | None, list[str]] = {}
    candidates = []
    for node in builder.program.nodes:
        for index, name in enumerate(node.inputs):
            candidates += [(node, index, other) for other in earlier_names.get(types.get(name), ()) if other != name]
        graph_inputs = [name for name in node.inputs if name in builder.program.inputs]
        for name in graph_inputs + node.outputs:
            if name in types:
                earlier_names.setdefault(types[name], []).append(name)
    node, input_index, replacement = pick_candidate(builder, candidates)
    node.inputs[input_index] = builder.Neg(builder[replacement]).name if builder.one_in(3) else replacement


@register_mutation(key="same-operand", weight=1)
def repeat_operand(builder: Builder) -> None:
    """Connect two inputs of one node to the same tensor."""
    types = builder.types
    candidates = [
        (node, index, other)
        for node, index, name in get_node_inputs(builder.program)
        for other in node.inputs
        if name != other and name in types and other in types and types[name].dtype == types[other].dtype
    ]
    node, input_index, replacement = pick_candidate(builder, candidates)
    node.inputs[input_index] = replacement


@register_mutation(key="feeds-another-slot", weight=4)
def move_producer_to_other_input(builder: Builder) -> None:
    """Make the producer of a node's first input compute its weight, bias or bound instead.

    This finds passes that match a producer without checking which input it is connected to.
    """
    producers = builder.program.get_producers()
    arrays = get_data_arrays(builder.program)
    nodes = [
        node
        for node in builder.program.nodes
        if len(node.inputs) > 1 and node.inputs[0] in producers and producers[node.inputs[0]].get_input(0) in arrays
    ]
    node = pick_candidate(builder, nodes)
    producer = producers[node.inputs[0]]
    input_index = pick_candidate(builder, [index for index, name in enumerate(node.inputs) if index and name in arrays])
    produced = builder[node.inputs[0]]
    operand = arrays[node.inputs[input_index]]
    producer_input = arrays[producer.inputs[0]]
    require_applicable(producer_input.size and operand.size, "an operand is empty")
    if producer.op == "Transpose" and len(producer.attrs.get("perm", ())) == operand.ndim > 0:
        operand = operand.transpose(invert_permutation(producer.attrs["perm"]))
    elif producer.op == "Pad" and operand.ndim == producer_input.ndim:
        # The Pad enlarges the weight, so start from a kernel of size 1.
        operand = operand[tuple(slice(None) if axis < 2 else slice(1) for axis in range(operand.ndim))]
        node.attrs.pop("kernel_shape", None)
    node.inputs[0] = builder.input(produced.shape, produced.dtype).name
    node.inputs[input_index] = produced.name
    producer.inputs[0] = builder.fed(operand.astype(producer_input.dtype)).name
