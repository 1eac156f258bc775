"""Builds a program from a pattern, with shapes, constants and attributes from the recipes of its operators."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..programs import dtypes, schemas, signatures
from ..programs.program import Array, DType, Node
from ..records.pass_hints import Pattern, PatternNode, PatternValue
from .attributes import draw_broadcastable_shape
from .builder import Builder, Value
from .choices import RandomChoiceSource
from .operators.attribute_values import draw_attribute_value, get_attribute_rules
from .operators.call import RECIPES, Call, Tensor
from .operators.instantiation import try_drawing_attributes
from .operators.recipes import get_recipe

# A recipe draws its own operand shapes, so it is repeated until they equal those of the existing operands.
MAX_RECIPE_ATTEMPTS = 40
RECIPE_SEED_COUNT = 250 * 250
# In addition to the numbers in the code of the pass: identities, exponents and epsilons.
COMMON_NUMBERS = (1, 2, 0, 0.5, -1, 1e-5)


class _ShapeBiasedBuilder(Builder):
    """Draws the sizes of `shape` where it can. Its choices are separate, so that the search takes only one choice."""

    def __init__(self, parent: Builder, shape: Sequence[int]) -> None:
        super().__init__(RandomChoiceSource(parent.integer(0, RECIPE_SEED_COUNT - 1)), parent.opset)
        self._shape, self.uniform_size = list(shape), parent.uniform_size

    def size(self) -> int:
        return self.pick(self._shape) if self._shape and self.one_in(2) else super().size()

    def sizes(self, rank: int) -> list[int]:
        return list(self._shape) if rank == len(self._shape) else super().sizes(rank)


class PatternInstantiator:
    def __init__(
        self, builder: Builder, pattern: Pattern, numbers: Sequence[float], variables: Mapping[str, Value] | None = None
    ) -> None:
        """`variables` binds variables of `pattern` to values that the builder's program already has."""
        self._builder, self._pattern, self._numbers = builder, pattern, (*numbers, *COMMON_NUMBERS)
        self._variables = dict(variables or {})
        self._node_outputs: dict[int, list[Value]] = {}

    def build_outputs(self) -> list[Value]:
        """Raise RejectionError if the drawn shapes or attributes do not fit together."""
        outputs = [self._find_value(self._select_alternative(output)) for output in self._pattern.outputs]
        return [output for output in outputs if output]

    def _select_alternative(self, value: PatternValue | None) -> PatternValue | None:
        while value and value.alternatives:
            value = self._builder.pick(value.alternatives)
        return None if value and value.is_optional and self._builder.one_in(2) else value

    def _find_value(self, value: PatternValue | None) -> Value | None:
        """Return the output of a node, which is added on first use, or a variable that is already bound."""
        if value is None or value.node_index is None:
            return self._variables.get(value.variable) if value else None
        if value.node_index not in self._node_outputs:
            self._node_outputs[value.node_index] = self._add_node(self._pattern.nodes[value.node_index])
        return self._node_outputs[value.node_index][value.output_index]

    def _add_node(self, pattern: PatternNode) -> list[Value]:
        builder, inputs = self._builder, [self._select_alternative(value) for value in pattern.inputs]
        if pattern.operator == "Constant":
            return [builder.op("Constant", **pattern.attributes or {"value_float": float(builder.pick(self._numbers))})]
        # The first traversal adds the producers, which may bind the variables of earlier operands.
        list(map(self._find_value, inputs))
        shapes = {index: value.shape for index, value in enumerate(map(self._find_value, inputs)) if value}
        call = self._draw_call(pattern, inputs, shapes)
        operands = _get_operands(call, pattern.operator, builder.opset)
        schema = schemas.get_schema(pattern.operator, builder.opset)
        attributes = {key: value for key, value in call.options.items() if key in schema.attributes}
        attributes = {key: value for key, value in attributes.items() if value is not None} | pattern.attributes
        output_count = max(pattern.output_count, call.output_count)
        node = Node(pattern.operator, [], [builder.generate_name("t") for _ in range(output_count)], attributes)
        other_indices = [index for index in operands if index >= len(inputs) and pattern.allows_other_inputs]
        for index, value in (*enumerate(inputs), *((index, PatternValue()) for index in other_indices)):
            if value:
                operand = self._find_value(value) or self._add_operand(node, index, value, operands.get(index))
                schemas.set_input(node, index, operand.name)
        builder.program.nodes.append(node)
        self._draw_attributes(pattern, call)
        return [builder[name] for name in node.outputs]

    def _draw_call(
        self, pattern: PatternNode, inputs: Sequence[PatternValue | None], shapes: dict[int, tuple[int, ...]]
    ) -> Call:
        """Return the call that has the fewest conflicts with `pattern` and with the `shapes` of its operands."""
        builder, operator = self._builder, pattern.operator
        first_shape = next(iter(shapes.values()), ())
        if shapes and operator not in RECIPES and len(signatures.get_signature(operator, builder.opset).inputs) == 1:
            return Call(*[Tensor(first_shape)] * len(inputs))
        if shapes and operator in ("Add", "Sub", "Mul", "Div", "Pow"):
            return Call(*(Tensor(draw_broadcastable_shape(builder, first_shape)) for _ in range(2)))
        search_builder, calls = _ShapeBiasedBuilder(builder, first_shape), []
        for _ in range(MAX_RECIPE_ATTEMPTS):
            call = get_recipe(operator)(search_builder, operator)
            operands = _get_operands(call, operator, builder.opset)
            conflict_count = sum(index not in operands for index, value in enumerate(inputs) if value)
            tensors = {index: operand for index, operand in operands.items() if isinstance(operand, Tensor)}
            conflict_count += sum(tuple(tensors[index].shape) != shapes[index] for index in shapes.keys() & tensors)
            conflict_count += sum(call.options.get(key, value) != value for key, value in pattern.attributes.items())
            calls.append((conflict_count, call))
            if not conflict_count:
                break
        return min(calls, key=lambda entry: entry[0])[1]

    def _add_operand(self, node: Node, index: int, value: PatternValue, operand: Any) -> Value:
        builder, dtype = self._builder, self._select_type(node, index, operand)
        builder.require(value.constant is not None or not isinstance(operand, tuple | None), "operand-has-no-recipe")
        if value.constant is not None:
            result = builder.constant(np.asarray(value.constant).astype(dtype))
        elif not isinstance(operand, Tensor):
            result = builder.constant(self._replace_element(np.array(operand).astype(dtype)))
        elif not builder.program.inputs or builder.one_in(5):
            result = builder.input(operand.shape, dtype, operand.within)
        elif signatures.get_signature(node.op, builder.opset).supports_broadcasting and builder.one_in(2):
            is_matrix = node.op in ("MatMul", "Gemm") and index < 2
            shape = operand.shape if is_matrix else builder.usually((), operand.shape)
            result = builder.constant(np.full(shape, float(builder.pick(self._numbers))).astype(dtype))
        else:
            # Rules look for a bias of zeros and a scale of ones.
            result = builder.weight(operand.shape, dtype, builder.usually(operand.within, (0, 0), (1, 1)))
        if value.variable:
            self._variables[value.variable] = result
        return result

    def _replace_element(self, array: Array) -> Array:
        """Occasionally set one element of a constant, such as an axis or a bound, to a number of the pass."""
        if array.size and array.dtype.kind in "if" and self._builder.one_in(5):
            number = np.array(float(self._builder.pick(self._numbers))).astype(array.dtype)
            array.flat[self._builder.integer(0, array.size - 1)] = number
        return array

    def _select_type(self, node: Node, index: int, operand: Any) -> DType:
        """Return the type of an earlier operand with the same type variable, or else the most common allowed type."""
        signature = signatures.get_signature(node.op, self._builder.opset)
        parameter = signature.get_input(index)
        for earlier_index, name in enumerate(node.inputs):
            if name and signature.get_input(earlier_index).type_variable == parameter.type_variable:
                return self._builder[name].dtype
        if isinstance(operand, Tensor | np.ndarray) and operand.dtype is not None:
            return np.dtype(operand.dtype)
        candidates: tuple[DType, ...] = (dtypes.FLOAT32, dtypes.INT64, np.dtype("uint8"), *parameter.dtypes)
        return next((dtype for dtype in candidates if dtype in parameter.dtypes), dtypes.FLOAT32)

    def _draw_attributes(self, pattern: PatternNode, call: Call) -> None:
        """Complete the last node, and raise RejectionError if it is invalid."""
        builder, node = self._builder, self._builder.program.nodes[-1]
        attributes = schemas.get_schema(node.op, builder.opset).attributes
        free_keys = [key for key in get_attribute_rules(node.op, builder.opset) if key not in node.attrs]
        for key in free_keys:
            if attributes[key].required or key in pattern.attribute_variables:
                node.attrs[key] = draw_attribute_value(builder, node, key)
            elif attributes[key].kind == "FLOAT" and pattern.allows_other_attributes and builder.one_in(4):
                node.attrs[key] = float(builder.pick(self._numbers))
        optional_keys = [key for key in free_keys if key not in node.attrs and key not in call.options]
        keys = [key for key in optional_keys if pattern.allows_other_attributes and builder.one_in(3)]
        is_valid = (keys and try_drawing_attributes(builder, keys)) or try_drawing_attributes(builder, [])
        builder.require(is_valid, "types-or-shapes-disagree")


def _get_operands(call: Call, operator: str, opset: int) -> dict[int, Any]:
    """Return the operands by input index, with those options that are inputs at `opset`."""
    input_names = schemas.get_schema(operator, opset).inputs
    operands = dict(enumerate(call.operands))
    operands |= {input_names.index(key): value for key, value in call.options.items() if key in input_names}
    return {index: operand for index, operand in sorted(operands.items()) if operand is not None}
