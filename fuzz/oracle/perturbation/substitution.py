"""Replaces selected elements of a program's values, to find the output elements that depend on them."""

import math
import sys
from collections.abc import Callable, Mapping

from ...programs import dtypes, edits
from ...programs.build import Types
from ...programs.program import Node, Program
from .noise import WHERE_OPSET, NoiseBuilder

# An arbitrary value is at most this large. It is within the range of float16.
MAX_ARBITRARY_MAGNITUDE = 1e4
# A uniform sample is raised to this odd power, so that two fifths of the arbitrary values lie between -2 and 2.
ARBITRARY_EXPONENT = 9

# Each takes the name of a value that was cast to double, and returns the name of a value of the same shape.
Selector = Callable[[str], str]
Replacement = Callable[[str], str]


class SubstitutionBuilder(NoiseBuilder):
    """Its `select_` methods are Selectors, and its `create_` methods are Replacements."""

    def __init__(self, program: Program, types: Types) -> None:
        super().__init__(program, "substitute")
        self.types = dict(types)

    def replace_input(self, node: Node, index: int, select: Selector, replace: Replacement | None = None) -> None:
        """Replace the selected elements for this consumer only, by default with arbitrary values."""
        name, new_name = node.inputs[index], self.create_name()
        self.types[new_name], node.inputs[index] = self.types[name], new_name
        self._add_substitution(name, new_name, select, replace or self.create_arbitrary)

    def replace_output(self, node: Node, index: int, select: Selector, replace: Replacement | None = None) -> None:
        """A later call for the same output takes effect before an earlier one."""
        name, new_name = node.outputs[index], self.create_name()
        self.types[new_name], node.outputs[index] = self.types[name], new_name
        self._add_substitution(new_name, name, select, replace or self.create_arbitrary)

    def find_float_indices(self, names: list[str]) -> list[int]:
        return [
            index for index, name in enumerate(names) if name in self.types and dtypes.is_float(self.types[name].dtype)
        ]

    def add_double(self, value: float) -> str:
        return self.add_constant(value, dtypes.FLOAT64)

    def select_outside(self, x: str, low: float, high: float) -> str:
        """Select the elements that are not strictly between `low` and `high`, which includes NaN."""
        is_above = self.add_node("Greater", x, self.add_double(low))
        return self.add_node("Not", self.add_node("And", is_above, self.add_node("Less", x, self.add_double(high))))

    def select_larger(self, x: str, magnitude: float) -> str:
        return self.add_node("Greater", self.add_node("Abs", x), self.add_double(magnitude))

    def select_non_finite(self, x: str) -> str:
        return self.select_outside(x, -math.inf, math.inf)

    def select_infinite(self, x: str) -> str:
        return self.select_larger(x, sys.float_info.max)

    def select_nan(self, x: str) -> str:
        return self.add_node("Not", self.select_larger(x, -1))

    def select_all(self, x: str) -> str:
        return self.select_outside(x, 0, 0)

    def select_at_random(self, x: str, mask: str) -> str:
        """Select each element of `mask` in half of the runs."""
        is_chosen = self.add_node("Less", self.add_uniform(-1, 1, x, dtypes.FLOAT64), self.add_double(0))
        return self.add_node("And", mask, is_chosen)

    def create_arbitrary(self, x: str) -> str:
        power = self.add_node("Pow", self.add_uniform(-1, 1, x, dtypes.FLOAT64), self.add_double(ARBITRARY_EXPONENT))
        return self.add_node("Mul", power, self.add_double(MAX_ARBITRARY_MAGNITUDE))

    def _add_substitution(self, input_name: str, output_name: str, select: Selector, replace: Replacement) -> None:
        dtype, x = self.types[input_name].dtype, self.add_cast(input_name, dtypes.FLOAT64)
        mask, replacement = select(x), replace(x)
        if dtypes.is_integer(dtype):
            # double cannot represent every int64.
            x, replacement = self.add_cast(input_name, dtypes.INT64), self.add_cast(replacement, dtypes.INT64)
        self.add_cast(self.add_node("Where", mask, replacement, x), dtype)
        self.nodes[-1].outputs[0] = output_name


# Instruments one node through `replace_input` and `replace_output`.
Substitution = Callable[[SubstitutionBuilder, Node], None]


def substitute_elements(program: Program, types: Types, substitutions: Mapping[Node, Substitution]) -> Program:
    """Return a copy of `program` in which each of `substitutions` has instrumented its node."""
    result = program.copy()
    by_copy = {copy: substitutions.get(node) for node, copy in zip(program.list_all_nodes(), result.list_all_nodes())}
    if result.opset < WHERE_OPSET:
        edits.convert_opset(result, WHERE_OPSET)
    builder = SubstitutionBuilder(result, types)
    for graph in result.get_graphs():
        builder.nodes = graph.nodes[:]
        for node in graph.nodes:
            if substitution := by_copy.get(node):
                substitution(builder, node)
        graph.nodes = builder.nodes
        edits.sort_nodes(graph)
    return result
