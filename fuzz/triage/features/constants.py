"""Features of scalar constants whose value a pass may assume without checking it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...programs import edits
from ...programs.program import Array, Program
from .feature import Feature, GraphIndex, Specificity, round_for_display
from .keys import FeatureKey

SCALAR_OPERAND_OPERATORS = ("Add", "Sub", "Mul", "Div", "Pow", "Where")
# The constants that fusion patterns contain, by their name in the text of a condition.
PATTERN_CONSTANTS = {
    "2": 2.0, "3": 3.0, "6": 6.0, "1": 1.0, "0.5": 0.5, "sqrt 2": 2**0.5, "sqrt(2/pi)": (2 / np.pi) ** 0.5,
    "0.044715": 0.044715, "1.702": 1.702,
}  # fmt: skip
# Attention masks a score with this value.
MASK_FILL_VALUE = -10000.0
# A value that occurs in no pattern.
ARBITRARY_VALUE = 1.37
# Two constants whose relative difference is below this are equal.
EQUALITY_TOLERANCE = 1e-7
# A pass may treat constants as equal if their relative difference is below this.
LOOSE_MATCH_TOLERANCE = 0.03


@dataclass(frozen=True)
class ConstantEdit:
    """Sets one scalar operand to `new_value`."""

    node_index: int
    input_index: int
    operator: str
    old_value: Array
    new_value: float

    @property
    def is_loose_match(self) -> bool:
        return bool(abs(self.old_value.item() / self.new_value - 1) < LOOSE_MATCH_TOLERANCE)

    def __call__(self, program: Program) -> None:
        name = edits.add_constant(program, np.full_like(self.old_value, self.new_value))
        program.list_all_nodes()[self.node_index].inputs[self.input_index] = name


def extract_constant_features(graph_index: GraphIndex) -> Iterator[Feature]:
    """Yield a feature for each scalar operand and each pattern constant that it differs from."""
    pattern_constants = [*PATTERN_CONSTANTS.items(), *_list_attention_constants(graph_index)]
    for node_index, node in enumerate(graph_index.nodes):
        for input_index, name in enumerate(node.inputs if node.op in SCALAR_OPERAND_OPERATORS else ()):
            value = graph_index.constants.get(name)
            if value is None or value.size != 1 or value.dtype.kind != "f":
                continue
            if value.item() == 0:
                edit = ConstantEdit(node_index, input_index, node.op, value, ARBITRARY_VALUE)
                yield Feature(FeatureKey.ZERO_CONSTANT, edit, Specificity.MEDIUM, arguments=(node.op,))
            is_fill_value = node.op == "Where" or (node.op == "Mul" and value.item() < 0)
            for constant_name, constant in [("-10000", MASK_FILL_VALUE)] if is_fill_value else pattern_constants:
                if abs(value.item() / constant - 1) > EQUALITY_TOLERANCE:
                    yield Feature(
                        FeatureKey.ASSUMED_CONSTANT,
                        ConstantEdit(node_index, input_index, node.op, value, constant),
                        arguments=(node.op, constant_name),
                        value=round_for_display(value.item()),
                    )


def _list_attention_constants(graph_index: GraphIndex) -> Iterator[tuple[str, float]]:
    if not any(node.op == "Softmax" for node in graph_index.nodes):
        return
    # The head size is the inner dimension of the product of queries and keys, neither of which is a weight.
    products = [node for node in graph_index.nodes if node.op == "MatMul" and node.inputs[1] in graph_index.producers]
    head_size = (graph_index.get_dims(products[0].inputs[0]) or [None])[-1] if products else None
    if isinstance(head_size, int) and head_size:
        yield "sqrt(head size)", head_size**0.5
        yield "1/sqrt(head size)", head_size**-0.5
