"""The feature type, the index that extractors query, and the edits that several extractors use."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import IntEnum
from functools import partial
from typing import Any, NamedTuple

from ...programs import edits, schemas
from ...programs.build import CompiledProgram
from ...programs.edits import Edit
from ...programs.errors import NotApplicableError
from ...programs.operators import QUANTIZERS, REDUCTIONS
from ...programs.program import Array, Dims, Node, Program
from .keys import FEATURE_TEXTS, FeatureKey

# Returns the unfused values of the named tensors.
ValueGetter = Callable[[Sequence[str]], dict[str, Array]]


class Specificity(IntEnum):
    """How well a feature distinguishes one bug from another."""

    # Nearly every program has it, so it is a condition only if the finding has no other.
    MINIMAL = -1
    # Common, such as a bias or a bound. Or a magnitude, which is one of many ways to cross a threshold.
    LOW = 0
    MEDIUM = 1
    HIGH = 2


class Substitute(NamedTuple):
    """Another feature, and the edit that gives a program that one instead."""

    identity: str
    edit: Edit


@dataclass(frozen=True)
class Feature:
    key: FeatureKey
    # Removes the feature from a copy of the program, or raises NotApplicableError.
    normalizing_edit: Edit
    specificity: Specificity = Specificity.HIGH
    _: KW_ONLY
    # The values for the placeholders in the key's text.
    arguments: tuple[str | int, ...] = ()
    # Printed, but not part of `identity`: one bug occurs with many sizes, axes and magnitudes.
    value: object = None
    # False if the edit does not make the program simpler, and only tests whether the feature is a condition.
    is_simplification: bool = True
    # Whether the feature is a condition even if its edit merely stops the pass from firing. HIGH features always are.
    bypasses_guards: bool = False
    # If the failure survives this substitution, the two features are one condition.
    substitute: Substitute | None = None

    @property
    def text(self) -> str:
        """The sentence that findings store. If it is empty, the feature is never a condition."""
        return FEATURE_TEXTS[self.key].format(*self.arguments, value=self.value)

    @property
    def identity(self) -> str:
        """The text without `value`, by which the features of two programs are compared."""
        return FEATURE_TEXTS[self.key].format(*self.arguments, value="?")


class GraphIndex:
    """Lookup tables for one program, computed once for all extractors."""

    def __init__(self, compiled: CompiledProgram, get_values: ValueGetter | None = None) -> None:
        program, self._get_values = compiled.program, get_values
        self.program, self.types = program, compiled.types
        # An edit identifies a node by its index in this list, which is the same in a copy of the program.
        self.nodes = program.list_all_nodes()
        self.producers, self.consumers = program.get_producers(), program.get_consumers()
        self.constants = program.get_constants()
        self.inputs_and_weights = program.get_inputs_and_weights()
        self.shape_operands = edits.get_shape_operands(program)
        # The names of scales and zero points.
        self.quantization_parameters = {
            name for node in self.nodes if node.op in QUANTIZERS for name in node.inputs[1:]
        }
        self.data_tensors = {
            name: value
            for name, value in self.inputs_and_weights.items()
            if name not in self.shape_operands and name not in self.quantization_parameters
        }

    def compute_value(self, name: str) -> Array:
        """Run the program and return the value `name`. Only edits call this, so that extraction runs nothing."""
        if not self._get_values:
            raise NotApplicableError("the features were extracted without `get_values`")
        return self._get_values([name])[name]

    def get_schema(self, node: Node) -> schemas.Schema:
        return schemas.get_schema(node.op, self.program.opset, node.domain)

    def get_dims(self, name: str) -> Dims | None:
        return self.types[name].dims if name in self.types else None

    def get_rank(self, name: str) -> int | None:
        dims = self.get_dims(name)
        return None if dims is None else len(dims)

    def get_option(self, node: Node, key: str) -> Any:
        """Return the attribute `key` or the constant input of that name, or None if there is neither."""
        input_names = self.get_schema(node).inputs
        name = node.get_input(input_names.index(key)) if key in input_names else ""
        return self.constants[name].tolist() if name in self.constants else node.attrs.get(key)


# These names are stored in findings and hashed into their ids.
REDUCTION_KIND, QUANTIZER_KIND, SUBGRAPH_KIND = "Reduce", "quantizer", "subgraph"
OPERATOR_KINDS = {
    **dict.fromkeys(REDUCTIONS, REDUCTION_KIND),
    **dict.fromkeys(QUANTIZERS, QUANTIZER_KIND),
    **dict.fromkeys(("If", "Loop", "Scan"), SUBGRAPH_KIND),
}


def get_operator_kind(op: str) -> str:
    """Return the shared name of the operators that passes treat like `op`, or `op` itself."""
    return OPERATOR_KINDS.get(op, op)


def get_quantized_name(quantizer: Node) -> str:
    """Return the name of the quantized tensor: the input of a DequantizeLinear, or the output of a QuantizeLinear."""
    return quantizer.inputs[0] if quantizer.op == "DequantizeLinear" else quantizer.outputs[0]


def set_option(node_index: int, key: str, value: Any, program: Program) -> None:
    """Set the attribute `key`, or the input of that name in the program's opset. A `value` of None removes it."""
    node = program.list_all_nodes()[node_index]
    input_names = schemas.get_schema(node.op, program.opset, node.domain).inputs
    if key in input_names and key not in node.attrs:
        schemas.set_input(node, input_names.index(key), "" if value is None else edits.add_constant(program, value))
    elif value is None:
        node.attrs.pop(key, None)
    else:
        node.attrs[key] = value


def apply_edits(steps: list[Edit], program: Program) -> None:
    for step in steps:
        step(program)


def round_for_display(number: float) -> float:
    return float(f"{number:.6g}")


def create_value_edit(name: str, value: Array) -> Edit:
    """Return an edit that sets the input or weight `name` to `value`."""
    return partial(edits.set_tensor_value, name=name, value=value)
