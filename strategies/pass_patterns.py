"""The family that a campaign derives from a user pass: the patterns of its rules, or chains of its operators."""

import contextlib
from collections.abc import Sequence

import numpy as np

from ..programs import dtypes, edits, schemas, signatures
from ..programs.errors import NotApplicableError, RejectionError
from ..programs.program import Program
from ..records.pass_hints import PassHints, Pattern, PatternNode, PatternValue
from .builder import Builder, Value
from .family import MIN_OPSET, Family
from .pattern_instantiation import PatternInstantiator

PASS_FAMILY_NAME = "pass-pattern"
# Of the family of the programs that a search has found to fire the pass.
EXAMPLE_FAMILY_PREFIX = "pass-example-"
# The nodes are drawn one after another, so an early one may have a shape that a later one cannot take.
MAX_PATTERN_ATTEMPTS = 8
# A user's pattern may give any value to any attribute or operand.
PATTERN_ERRORS = (ValueError, TypeError, LookupError, ArithmeticError)
# The built-in families have shapes and bounds that fit together, which a long pattern rarely gets by chance.
RELATED_PATTERN_ONE_IN = 3
CHAIN_LENGTHS = (2, 1, 3, 2, 3, 4)
# An opset above every released one, for listing the operators that exist.
UNBOUNDED_OPSET = 99


def create_pass_family(hints: PassHints, related_families: Sequence[Family] = ()) -> Family | None:
    """Return None if the pass names no operator that can be generated. `related_families` contain its operators."""
    patterns = [pattern for pattern in hints.patterns if all(map(_is_supported, pattern.nodes))]
    operators = [name for name in hints.operators if name in signatures.get_operator_names(UNBOUNDED_OPSET)]
    if not patterns and not operators:
        return None

    def build_pass_pattern(builder: Builder) -> list[Value]:
        if related_families and builder.one_in(RELATED_PATTERN_ONE_IN):
            return _build_with_constant_operands(builder, builder.pick(related_families))
        pattern = builder.pick(patterns) if patterns else _draw_chain(builder, operators)
        opset = _draw_opset(builder, pattern)
        for _ in range(MAX_PATTERN_ATTEMPTS):
            builder.adopt_program(Program(opset=opset))
            with contextlib.suppress(RejectionError, NotApplicableError, *PATTERN_ERRORS):
                return PatternInstantiator(builder, pattern, hints.numbers).build_outputs()
        raise RejectionError("pattern-has-no-valid-shapes")

    return Family(PASS_FAMILY_NAME, build_pass_pattern, composes=False)


def _build_with_constant_operands(builder: Builder, family: Family) -> list[Value]:
    """Build the pattern of `family`, and replace the float operands that its first input does not affect by weights.

    A model looks like this after constant folding, and most passes require all operands but one to be constants.
    """
    builder.adopt_program(Program(opset=min(max(builder.opset, family.since), builder.max_opset)))
    result = family.pattern(builder)
    program, is_uniform = builder.program, builder.one_in(3)
    data_names = edits.get_dependent_values(program, list(program.inputs)[:1])
    weights: dict[str, str] = {}
    for node in program.nodes:
        if data_names.isdisjoint(node.outputs):
            continue
        for name in node.inputs:
            if not name or name in data_names or name in program.weights or name in weights:
                continue
            tensor_type = builder.get_type(name)
            if tensor_type.shape is not None and dtypes.is_float(tensor_type.dtype):
                values = builder.draw_values(() if is_uniform else tensor_type.shape, tensor_type.dtype)
                weights[name] = builder.constant(np.broadcast_to(values, tensor_type.shape).copy()).name
    for node in program.nodes:
        node.inputs = [weights.get(name, name) for name in node.inputs]
    return [result] if isinstance(result, Value) else list(result)


def _is_supported(node: PatternNode) -> bool:
    return not node.domain and node.operator in (*signatures.get_operator_names(UNBOUNDED_OPSET), "Constant")


def _draw_chain(builder: Builder, operators: list[str]) -> Pattern:
    """Return a pattern in which each node consumes the output of the preceding one."""
    nodes = []
    value = PatternValue(variable="x")
    for node_index in range(builder.pick(CHAIN_LENGTHS)):
        operator = builder.pick(operators)
        inputs: list[PatternValue | None] = [value]
        if operator in ("Add", "Sub", "Mul", "Div"):
            # Activations and residual connections read their input twice.
            inputs.insert(builder.usually(1, 0), PatternValue(variable=builder.usually("", "x")))
        nodes.append(PatternNode(operator, inputs))
        value = PatternValue(node_index)
    return Pattern(nodes, [value])


def _draw_opset(builder: Builder, pattern: Pattern) -> int:
    """Keep the drawn opset if it can express `pattern`."""
    if all(_fits_schema(node, builder.opset) for node in pattern.nodes):
        return builder.opset
    opsets = range(builder.max_opset, MIN_OPSET - 1, -1)
    return builder.pick([opset for opset in opsets if all(_fits_schema(node, opset) for node in pattern.nodes)])


def _fits_schema(node: PatternNode, opset: int) -> bool:
    if not schemas.has_schema(node.operator, opset):
        return False
    inputs = signatures.get_signature(node.operator, opset).inputs
    required_count = sum(not parameter.is_optional for parameter in inputs)
    has_enough_inputs = node.allows_other_inputs or len(node.inputs) >= required_count
    has_valid_inputs = len(node.inputs) <= len(inputs) or any(parameter.is_variadic for parameter in inputs)
    names = {*node.attributes, *node.attribute_variables}
    return (
        has_enough_inputs and has_valid_inputs and names <= schemas.get_schema(node.operator, opset).attributes.keys()
    )
