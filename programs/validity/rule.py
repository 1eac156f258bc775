"""The rule type, and the shapes and values that a rule can query."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from ..program import Array, Dims, Node, Program, Shape, TensorType, get_static_shape
from ..schemas import get_schema
from .reasons import ValidityReason

# Negative axes and indices, which count from the end, were added in this opset.
NEGATIVE_INDEX_OPSET = 11


@dataclass(frozen=True, slots=True)
class ValidityRule:
    """A node is rejected with `reason` if its operator is in `operators` and `is_violated` returns True."""

    reason: ValidityReason
    # None stands for every operator.
    operators: Collection[str] | None
    is_violated: Callable[[Node, ValidationContext], bool]


class ValidationContext:
    """What is known about the values of one program. Each query returns None if the answer is unknown."""

    def __init__(self, program: Program, types: dict[str, TensorType], computed_values: dict[str, Array]) -> None:
        self.program, self.opset, self.types = program, program.opset, types
        self._computed_values = computed_values
        self._values: dict[str, Array] | None = None
        # Several rules need the same analysis of a node, such as its window attributes with their defaults.
        self.node_cache: dict[Node, Any] = {}

    def get_input_dims(self, node: Node, input_index: int) -> Dims | None:
        """Return the dimensions of an input. For a graph input, these are its actual sizes, not the declared ones."""
        name = node.get_input(input_index)
        if name in self.program.inputs:
            return self.program.inputs[name].shape
        return self.types[name].dims if name in self.types else None

    def get_input_shape(self, node: Node, input_index: int) -> Shape | None:
        """Return the dimensions of an input if all of them are static."""
        return get_static_shape(self.get_input_dims(node, input_index))

    def get_output_dims(self, node: Node) -> Dims | None:
        """Return the dimensions of the first output."""
        output_type = self.types.get(node.outputs[0])
        return output_type.dims if output_type else None

    def get_value(self, name: str) -> Array | None:
        """Return the value of a constant, a graph input or an observed intermediate."""
        if self._values is None:
            self._values = self.program.get_constants() | self.program.inputs | self._computed_values
        return self._values.get(name)

    def get_input_value(self, node: Node, input_index: int) -> Array | None:
        name = node.get_input(input_index)
        return self.get_value(name) if name else None

    def get_option(self, node: Node, key: str) -> Any:
        """Return the attribute `key`, or the input of that name in this opset as a Python number or list."""
        input_names = get_schema(node.op, self.opset).inputs
        value = self.get_input_value(node, input_names.index(key)) if key in input_names else None
        return node.attrs.get(key) if value is None else value.tolist()
