"""The Builder, with which families, layers and mutations draw choices and add nodes."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

from ..programs import dtypes, edits, schemas
from ..programs.build import Types, infer_types
from ..programs.errors import NotApplicableError, RejectionError
from ..programs.program import Array, DType, Node, Program, Subgraph, TensorType
from .choice_protocol import MAX_OPTION_COUNT, VALUE_SEED_CHOICE_COUNT, ChoiceSource
from .structure_checks import require_flat_attributes
from .tensor_values import ValueRange, create_value_generator, generate_values

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

Shape = Sequence[int]

# Small and often equal: a pass that confuses two axes gives wrong values, not a shape error, only if their sizes match.
DIMENSION_SIZES = (2, 3, 4, 2, 3, 4, 1, 5)
DEFAULT_INPUT_RANKS = (2, 3, 4, 1)
# A long pattern varies about eight of its parts, and most of its programs should vary at most one.
VARIATION_ONE_IN = 10
# The first two parameters of a Loop body.
LOOP_COUNTER_TYPE = TensorType(dtypes.INT64, ())
LOOP_CONDITION_TYPE = TensorType(dtypes.BOOL, ())


def _create_binary_method(op: str, *, reflected: bool = False) -> Callable[[Value, Any], Value]:
    if reflected:
        return lambda self, other: self._builder.op(op, other, self)
    return lambda self, other: self._builder.op(op, self, other)


class Value:
    """A tensor of the program being built. `+ - * / ** @` and unary `-` add nodes."""

    __slots__ = ("_builder", "name")
    # Makes `array + value` call `Value.__radd__` instead of NumPy's elementwise addition.
    __array_ufunc__ = None

    def __init__(self, builder: Builder, name: str) -> None:
        self._builder = builder
        self.name = name

    @property
    def dtype(self) -> DType:
        return self._builder.get_type(self.name).dtype

    @property
    def shape(self) -> tuple[int, ...]:
        """The static shape. Raises RejectionError if a dimension is symbolic or cannot be inferred."""
        shape = self._builder.get_type(self.name).shape
        if shape is None:
            raise RejectionError("shape-not-known")
        return shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    def __neg__(self) -> Value:
        return self._builder.op("Neg", self)

    __add__ = _create_binary_method("Add")
    __radd__ = _create_binary_method("Add", reflected=True)
    __sub__ = _create_binary_method("Sub")
    __rsub__ = _create_binary_method("Sub", reflected=True)
    __mul__ = _create_binary_method("Mul")
    __rmul__ = _create_binary_method("Mul", reflected=True)
    __truediv__ = _create_binary_method("Div")
    __rtruediv__ = _create_binary_method("Div", reflected=True)
    __pow__ = _create_binary_method("Pow")
    __matmul__ = _create_binary_method("MatMul")


@dataclass
class MutationInput:
    """The program that a mutation starts from. Types are inferred lazily, because half the mutations need none."""

    program: Program

    @cached_property
    def types(self) -> Types:
        require_flat_attributes(self.program)
        return infer_types(self.program)[1]


class Builder:
    """Draws choices and adds nodes to `program`. `builder.Relu(x)` is `builder.op("Relu", x)`.

    Every draw shrinks toward its first option, so list the simplest option first.
    """

    def __init__(self, choices: ChoiceSource, opset: int) -> None:
        self._choices = choices
        self._types: Types | MutationInput = {}
        self._name_counter = itertools.count()
        self._reserved_names: set[str] = set()
        self.program = Program(opset=opset)
        # The newest opset that the target loads. A mutation may raise the program's opset up to it.
        self.max_opset = opset
        self.expected_passes: tuple[str, ...] = ()
        # In a composed program, the first output of the preceding pattern.
        self.previous_output: Value | None = None
        # The element type of tensors that are created without a `dtype`.
        self.float_dtype: DType = dtypes.FLOAT32
        # If set, `size()` always returns it.
        self.uniform_size: int | None = None
        self.rng = create_value_generator(self.integer(0, MAX_OPTION_COUNT**VALUE_SEED_CHOICE_COUNT - 1))

    # Program state

    @property
    def opset(self) -> int:
        return self.program.opset

    @property
    def types(self) -> Types:
        """The types inferred so far, by tensor name. In a mutation, initially those of the unedited program."""
        return self._types.types if isinstance(self._types, MutationInput) else self._types

    def get_type(self, name: str) -> TensorType:
        """Return the type of the tensor `name`, running shape inference if it is not yet known."""
        program = self.program
        array = program.inputs.get(name, program.weights.get(name))
        if array is not None:
            return TensorType(array.dtype, program.symbolic_dims.get(name, array.shape))
        if name not in self.types:
            self._types = infer_types(program)[1]
        self.require(name in self.types, "types-or-shapes-disagree")
        return self.types[name]

    def __getitem__(self, name: str) -> Value:
        return Value(self, name)

    def begin_mutation(self, source: MutationInput) -> None:
        """Continue on a copy of `source.program`, so that a mutation that fails halfway can be discarded."""
        self.program = source.program.copy()
        self._types = source

    def adopt_program(self, program: Program) -> None:
        """Continue from a `program` that this builder did not create."""
        self.program = program
        self._types = {}
        self._reserved_names = edits.get_value_names(program)

    def generate_name(self, prefix: str) -> str:
        """Return an unused tensor name. Names are part of the checksum in a program seed."""
        while True:
            name = f"{prefix}{next(self._name_counter)}{self._choices.name_suffix}"
            if name not in self._reserved_names:
                return name

    def require(self, condition: object, reason: str) -> None:
        """Reject the program with `reason` unless `condition` is true."""
        if not condition:
            raise RejectionError(reason)

    def expect(self, *passes: str) -> None:
        """Declare that one of `passes` should fire on this program. The summary counts the programs where none does."""
        self.expected_passes = passes

    # Choices

    def integer(self, low: int, high: int) -> int:
        """Draw an integer from `low` to `high`, inclusive."""
        count = high - low + 1
        if count <= 1:
            self.require(count == 1, "nothing-to-choose-from")
            return low
        if count <= MAX_OPTION_COUNT:
            return low + self._choices.draw_index(count)
        leading_digits = self.integer(0, (count - 1) // MAX_OPTION_COUNT)
        return low + (leading_digits * MAX_OPTION_COUNT + self._choices.draw_index(MAX_OPTION_COUNT)) % count

    def pick[T](self, options: Sequence[T]) -> T:
        """Draw one of `options` uniformly. Repeat an option to make it more likely."""
        count = len(options)
        if 1 < count <= MAX_OPTION_COUNT:
            return options[self._choices.draw_index(count)]
        return options[self.integer(0, count - 1)]

    def one_in(self, count: int) -> bool:
        """Return True with probability 1 / `count`."""
        return self.integer(1, count) == count

    def usually[T](self, plain: T, *others: T) -> T:
        """Return `plain` with probability 3/4, and otherwise one of `others`."""
        return self.pick([plain] * (3 * len(others)) + list(others))

    def vary[T](self, expected: T, *others: T) -> T:
        """Return `expected`, or rarely one of `others`. Use it for what a pass may assume without checking."""
        return self.pick(others) if self.one_in(VARIATION_ONE_IN) else expected

    def shuffled[T](self, items: Iterable[T]) -> list[T]:
        """Draw a permutation of `items`."""
        remaining = list(items)
        return [remaining.pop(self.integer(0, len(remaining) - 1)) for _ in range(len(remaining))]

    def size(self) -> int:
        """Draw the size of a small dimension."""
        # Drawn even if `uniform_size` overrides it, so that the later choices keep their indices.
        size = self.pick(DIMENSION_SIZES)
        return self.uniform_size or size

    def sizes(self, rank: int) -> list[int]:
        """Draw a small shape."""
        return [self.size() for _ in range(rank)]

    def axis(self, rank: int) -> int:
        """Draw an axis. It may be negative from opset 11."""
        min_axis = -rank if self.opset >= 11 else 0
        return self.pick(range(rank - 1, min_axis - 1, -1))

    def draw[T](self, strategy: SearchStrategy[T]) -> T:
        """Draw a value from any Hypothesis strategy. This is much slower than the other draws."""
        return self._choices.draw(strategy)

    # Inputs and initializers

    def draw_values(self, shape: Shape, dtype: DTypeLike | None = None, within: ValueRange | None = None) -> Array:
        """Return a random array, without adding it to the program."""
        shape = tuple(shape)
        # After a mutation makes a window larger than its input, ONNX infers negative dimensions.
        if min(shape, default=0) < 0:
            raise NotApplicableError(f"shape {list(shape)} has a negative dimension")
        if within and within[0] > within[1] and 0 not in shape:
            raise NotApplicableError(f"within={within} is an empty range")
        return generate_values(self.rng, shape, self.float_dtype if dtype is None else np.dtype(dtype), within)

    def input(self, shape: Shape, dtype: DTypeLike | None = None, within: ValueRange | None = None) -> Value:
        """Add a graph input with random values."""
        return self.fed(self.draw_values(shape, dtype, within))

    def fed(self, value: Array) -> Value:
        """Add a graph input with the given values."""
        return self._add_tensor(self.program.inputs, "x", np.asarray(value))

    def weight(self, shape: Shape, dtype: DTypeLike | None = None, within: ValueRange | None = None) -> Value:
        """Add an initializer with random values."""
        return self._add_tensor(self.program.weights, "w", self.draw_values(shape, dtype, within))

    def constant(self, value: Any, dtype: DTypeLike | None = None) -> Value:
        """Add an initializer with the given values. Python floats become `float_dtype`; ints and `[]` become int64."""
        array = np.asarray(value, dtype)
        if dtype is None and not isinstance(value, np.ndarray | np.generic):
            if not array.size:
                array = array.astype(int)
            elif array.dtype.kind == "f":
                array = array.astype(self.float_dtype)
        return self._add_tensor(self.program.weights, "k", array)

    def draw_pattern_input(self, *ranks: int) -> Value:
        """Return a float tensor with one of `ranks`: `previous_output` if it qualifies, or else a new graph input."""
        ranks = ranks or DEFAULT_INPUT_RANKS
        previous_output, self.previous_output = self.previous_output, None
        if previous_output:
            previous_type = self.get_type(previous_output.name)
            shape = previous_type.shape
            if previous_type.dtype == self.float_dtype and shape and all(shape) and len(shape) in ranks:
                return previous_output
        return self.input(self.sizes(self.pick(ranks)))

    def _add_tensor(self, tensors: dict[str, Array], name_prefix: str, array: Array) -> Value:
        name = self.generate_name(name_prefix)
        tensors[name] = array
        return Value(self, name)

    # Nodes and outputs

    def op(self, op: str, /, *operands: Any, **attributes: Any) -> Value:
        """Add a node with one output. `op` may start with a domain, as in "com.microsoft.Gelu".

        An operand that is a number, list or array becomes a constant. An operand or attribute that is None is omitted.
        An attribute that is an input at this opset, such as `axes`, is passed as a constant input.
        """
        return self.ops(op, 1, *operands, **attributes)[0]

    def ops(self, op: str, output_count: int, /, *operands: Any, **attributes: Any) -> list[Value]:
        """Add a node with `output_count` outputs. The other parameters are those of `op`."""
        domain, _, op = op.rpartition(".")
        inputs = [self._convert_operand(operand) for operand in operands]
        while inputs and not inputs[-1]:
            inputs.pop()
        attributes = {
            key: list(value) if type(value) is tuple else value
            for key, value in attributes.items()
            if value is not None
        }
        node = Node(op, inputs, [self.generate_name("t") for _ in range(output_count)], attributes, domain)
        if attributes:
            schemas.convert_attributes_to_inputs(node, self.opset, self._convert_operand)
        self.program.nodes.append(node)
        return [Value(self, name) for name in node.outputs]

    def _convert_operand(self, operand: Any) -> str:
        if isinstance(operand, Value):
            return operand.name
        return "" if operand is None else self.constant(operand).name

    def __getattr__(self, op: str) -> Callable[..., Value]:
        if not op[0].isupper():
            raise AttributeError(op)
        return partial(self.op, op)

    def cast(self, x: Value, dtype: DTypeLike) -> Value:
        return self.op("Cast", x, to=dtypes.to_onnx_type(np.dtype(dtype)))

    def add_vendor_node(self, op: str, type_source: Value, /, *operands: Any, **attributes: Any) -> Value:
        """Add a com.microsoft node. ONNX cannot infer its output, which gets the dtype and rank of `type_source`."""
        source_type = self.get_type(type_source.name)
        output = self.op(f"com.microsoft.{op}", *operands, **attributes)
        return self.declare_rank(output, len(source_type.dims or ()), source_type.dtype)

    def declare_rank(self, x: Value, rank: int, dtype: DType | None = None) -> Value:
        """Declare the rank of a tensor that ONNX cannot infer, and return `x`. Every graph output needs a rank."""
        self.program.type_hints[x.name] = TensorType(dtype or self.float_dtype, (None,) * rank)
        return x

    def declare_dims(self, x: Value, *dims: int | str | None) -> Value:
        """Declare the dimensions of the graph input `x`, and return `x`. A string or None is a symbolic size."""
        self.program.symbolic_dims[x.name] = dims
        return x

    def omit_outputs(self, *values: Value) -> None:
        """Replace the unused optional outputs `values` of the last node by empty names."""
        node, names = self.program.nodes[-1], {value.name for value in values}
        node.outputs = ["" if name in names else name for name in node.outputs]

    def build_subgraph(
        self, build_nodes: Callable[..., Sequence[Value]], *parameter_types: TensorType | None
    ) -> Subgraph:
        """Return a subgraph of the nodes that `build_nodes` adds. It takes the parameters and returns the outputs."""
        nodes = self.program.nodes
        start_index = len(nodes)
        parameters = {self.generate_name("p"): parameter_type for parameter_type in parameter_types}
        results = build_nodes(*(Value(self, name) for name in parameters))
        # A subgraph output must be produced by a node of the subgraph.
        local_names = {name for node in nodes[start_index:] for name in node.outputs}
        outputs = [result.name if result.name in local_names else self.Identity(result).name for result in results]
        subgraph = Subgraph(nodes[start_index:], {}, outputs, parameters)
        del nodes[start_index:]
        return subgraph

    def output(self, *values: Value) -> None:
        """Add `values` to the graph outputs, in addition to those that the family returns."""
        self.program.outputs += [value.name for value in values if value.name not in self.program.outputs]
