"""Features of the edges of the graph: which nodes and outputs use a value, and the order and origin of operands."""

from collections.abc import Iterator
from functools import partial

from ...programs import edits
from ...programs.operators import COMMUTATIVE
from ...programs.program import Array, Node, Program
from .feature import Feature, GraphIndex, Specificity
from .keys import FeatureKey

NON_COMMUTATIVE = ("Sub", "Div", "Pow")
# Every input of these operators after the first is a side input, which is typically constant.
SIDE_INPUT_OPERATORS = ("Conv", "Clip", "BatchNormalization", "Pad", "LayerNormalization")
# A side input that one of these computes is not reported.
TRIVIAL_PRODUCERS = ("Constant", "Neg", "Identity", "Cast")


def extract_output_features(graph_index: GraphIndex) -> Iterator[Feature]:
    """Yield a feature for each graph output that gives another value an additional use."""
    outputs = graph_index.program.outputs
    for name in outputs:
        if name in graph_index.consumers:
            is_intermediate = name in graph_index.producers
            key = FeatureKey.INTERMEDIATE_IS_OUTPUT if is_intermediate else FeatureKey.INPUT_OR_WEIGHT_IS_OUTPUT
            yield Feature(key, partial(_remove_output, name))
    if len(outputs) == 1:
        return
    for name in outputs:
        producer = graph_index.producers.get(name)
        if producer and name not in graph_index.consumers and _uses_shared_intermediate(graph_index, producer):
            yield Feature(FeatureKey.SECOND_CONSUMER, partial(_remove_output, name))


def _uses_shared_intermediate(graph_index: GraphIndex, node: Node) -> bool:
    return any(
        name in graph_index.producers and len(graph_index.consumers.get(name, ())) > 1
        for name in node.get_referenced_names()
    )


def _remove_output(name: str, program: Program) -> None:
    program.outputs.remove(name)


def extract_node_use_features(graph_index: GraphIndex) -> Iterator[Feature]:
    """Yield a feature for each use of a weight after its first consumer, and for each optional output."""
    constants = graph_index.constants
    for node_index, node in enumerate(graph_index.nodes):
        for input_index, name in enumerate(node.inputs):
            if name in graph_index.data_tensors and name in constants and graph_index.consumers[name][0] is not node:
                yield Feature(FeatureKey.SHARED_WEIGHT, partial(_copy_weight, node_index, input_index, constants[name]))
        for output_index in graph_index.get_schema(node).optional_outputs:
            if output_index < len(node.outputs):
                edit = partial(_remove_optional_outputs, node_index)
                yield Feature(FeatureKey.OPTIONAL_OUTPUT, edit, arguments=(node.op,))


def _copy_weight(node_index: int, input_index: int, value: Array, program: Program) -> None:
    program.list_all_nodes()[node_index].inputs[input_index] = edits.add_constant(program, value)


def _remove_optional_outputs(node_index: int, program: Program) -> None:
    node = program.list_all_nodes()[node_index]
    program.outputs = [name for name in program.outputs if name not in node.outputs[1:]] or node.outputs[:1]
    node.outputs = node.outputs[:1]
    # BatchNormalization requires its optional outputs in training mode.
    node.attrs.pop("training_mode", None)


def extract_operand_features(graph_index: GraphIndex) -> Iterator[Feature]:
    """Yield a feature for each pair of operands in an unusual order, and for each side input that is computed."""
    # The number of nodes on the longest path to each value.
    depths: dict[str, int] = {}
    for node_index, node in enumerate(graph_index.nodes):
        depths |= dict.fromkeys(node.outputs, 1 + max((depths.get(name, 0) for name in node.inputs), default=0))
        if node.op in SIDE_INPUT_OPERATORS:
            yield from _extract_side_input_features(graph_index, node_index)
        elif len(node.inputs) == 2 and (node.op in COMMUTATIVE or node.op in NON_COMMUTATIVE):
            yield from _extract_operand_order_features(graph_index, node_index, depths)


def _extract_side_input_features(graph_index: GraphIndex, node_index: int) -> Iterator[Feature]:
    node = graph_index.nodes[node_index]
    for input_index, name in enumerate(node.inputs[1:], start=1):
        producer = graph_index.producers.get(name)
        if not producer or producer.op in TRIVIAL_PRODUCERS:
            continue
        # A quantized weight or bias is typical, and a quantized bound is not.
        if producer.op != "DequantizeLinear" or node.op == "Clip":
            edit = partial(_fold_operand, graph_index, node_index, input_index)
            yield Feature(FeatureKey.COMPUTED_SIDE_INPUT, edit, arguments=(producer.op, node.op))


def _fold_operand(graph_index: GraphIndex, node_index: int, input_index: int, program: Program) -> None:
    node = program.list_all_nodes()[node_index]
    node.inputs[input_index] = edits.add_constant(program, graph_index.compute_value(node.inputs[input_index]))


def _extract_operand_order_features(
    graph_index: GraphIndex, node_index: int, depths: dict[str, int]
) -> Iterator[Feature]:
    program, node = graph_index.program, graph_index.nodes[node_index]
    first, second = node.inputs
    edit = partial(_swap_operands, node_index)
    if second in graph_index.constants:
        return
    if first in graph_index.constants:
        # `1 - x` and `1 / x` are common, so swapping their operands does not simplify the program.
        is_simplification = node.op not in ("Sub", "Div")
        yield Feature(
            FeatureKey.CONSTANT_FIRST_OPERAND,
            edit,
            Specificity.MEDIUM,
            arguments=(node.op,),
            is_simplification=is_simplification,
        )
    elif (
        node.op in NON_COMMUTATIVE
        and program.weights.keys().isdisjoint(node.inputs)
        and depths.get(first, 0) > depths.get(second, 0)
    ):
        # The other order is certainly the usual one only if `first` is computed from `second`, as in `mean(x) - x`.
        is_derived = first in edits.get_dependent_values(program, [second])
        yield Feature(FeatureKey.SWAPPED_OPERANDS, edit, arguments=(node.op,), is_simplification=is_derived)


def _swap_operands(node_index: int, program: Program) -> None:
    program.list_all_nodes()[node_index].inputs.reverse()


def extract_unrelated_operand_features(graph_index: GraphIndex) -> Iterator[Feature]:
    """Yield a feature for each operand that a pass could assume to be the pattern's input, as y in `y * sigmoid(x)`."""
    data_tensors = graph_index.data_tensors
    for input_name in graph_index.program.inputs:
        if input_name not in data_tensors:
            continue
        derived_names = edits.get_dependent_values(graph_index.program, [input_name]) - {input_name}
        for name, value in data_tensors.items():
            if name == input_name or value.dtype != data_tensors[input_name].dtype:
                continue
            consumers = graph_index.consumers.get(name, ())
            # Either of the two can be the one that the pattern transforms first.
            is_gate = value.shape == data_tensors[input_name].shape and any(
                len(node.inputs) == 1 and input_name in successor.inputs
                for node in consumers
                for successor in graph_index.consumers.get(node.outputs[0], ())
            )
            if is_gate or any(not derived_names.isdisjoint(node.inputs) for node in consumers):
                edit = partial(edits.replace_uses, old=name, new=input_name)
                yield Feature(FeatureKey.UNRELATED_OPERAND, edit, Specificity.MINIMAL, is_simplification=False)
