"""Queries on the graph as a lossy pass sees it: after constant folding and the inlining of constant If nodes."""

import math

from ...programs.operators import COMMUTATIVE
from ...programs.program import Node
from ..value_ranges import ValueRanges, get_executed_subgraph

# After a Conv or MatMul, these operators with constant operands are folded into its weight before that is quantized.
WEIGHT_FOLDABLE_OPERATORS = {"BatchNormalization", "Mul", "Add", "Reshape", "Transpose", "Identity"}


class Dataflow:
    def __init__(self, value_ranges: ValueRanges) -> None:
        program = value_ranges.compiled.program
        self.nodes, self.types = program.list_all_nodes(), value_ranges.compiled.types
        self._ranges, self._constants = value_ranges.ranges, program.get_constants()
        self._producers = program.get_producers()
        # The values that constant folding computes. "" is an omitted optional input.
        self._foldable = {"", *self._constants}
        for node in self.nodes:
            if self._foldable.issuperset(node.get_referenced_names()):
                self._foldable.update(node.outputs)
            if node.op == "If" and (branch := get_executed_subgraph(node, self._ranges)):
                for branch_output, node_output in zip(branch.outputs, node.outputs):
                    self._producers[node_output] = Node("Identity", [branch_output], [node_output])

    def find_upstream(self, node: Node | None, input_index: int, *operators: str) -> Node | None:
        """Return the nearest node of one of `operators` on the chain of data operands that ends at this input."""
        while node and (node := self._producers.get(node.get_input(input_index))):
            if node.op in operators:
                return node
            input_index = self._get_data_input_index(node)
        return None

    def find_folding_target(self, last_node: Node) -> tuple[Node | None, float]:
        """Return the Conv or MatMul whose weight `last_node` can be folded into, and the maximum factor of that."""
        node: Node | None = last_node
        factor = 1.0
        while node and node.op in WEIGHT_FOLDABLE_OPERATORS:
            data_index = self._get_data_input_index(node)
            if not self._foldable.issuperset(node.inputs[:data_index] + node.inputs[data_index + 1 :]):
                break
            if node.op == "Mul":
                factor *= self.get_max_magnitude(node.inputs[1 - data_index])
            elif node.op == "BatchNormalization":
                variance = self._ranges.get(node.inputs[4], (1.0,))[0] + node.attrs.get("epsilon", 1e-5)
                factor *= self.get_max_magnitude(node.inputs[1]) / math.sqrt(variance) if variance > 0 else 0
            node = self._producers.get(node.inputs[data_index])
        return node if node and node.op in ("Conv", "MatMul") else None, factor

    def get_max_magnitude(self, name: str) -> float:
        """Return the maximum magnitude of a value, or of its nearest upstream value whose range is known."""
        while name not in self._ranges and name in self._producers:
            name = self._producers[name].get_input(0)
        return max(map(abs, self._ranges.get(name, (0.0,))))

    def get_max_scale(self, quantizer: Node | None) -> float:
        """Return the largest scale of a QuantizeLinear or DequantizeLinear node, or 0 for None."""
        return self.get_max_magnitude(quantizer.get_input(1)) if quantizer else 0.0

    def _get_data_input_index(self, node: Node) -> int:
        """Return 0, or 1 if the operator is commutative and its first operand is the constant one, as in `0 + x`."""
        first, second = node.get_input(0), node.get_input(1)
        first_is_constant = first in self._constants or (first in self._foldable and second not in self._foldable)
        return 1 if node.op in COMMUTATIVE and first_is_constant else 0
