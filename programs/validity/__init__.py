"""Rules of the ONNX specification that the ONNX checker does not enforce.

A runtime accepts some violations when it does not optimize, so a finding on such a program would be a false alarm.
To add a rule, add a row to the RULES of one module here, and a valid and an invalid program to test_rules.py.
"""

from functools import cache

from ..errors import RejectionError
from ..operators import QUANTIZERS
from ..program import Array, Program, TensorType
from . import axes, control_flow, convolution, enumerations, operands, quantization, shapes, values
from .convolution import has_window_in_padding
from .quantization import requires_zero_value
from .reasons import ValidityReason
from .rule import ValidationContext, ValidityRule

__all__ = [
    "RULES",
    "ValidityReason",
    "ValidityRule",
    "find_violated_rule",
    "has_window_in_padding",
    "requires_zero_value",
    "validate_program",
]

# The first violated rule gives the reported reason, and a rule may assume that the earlier rules hold for its node.
RULES = (
    *enumerations.RULES,
    *convolution.RULES,
    *control_flow.RULES,
    *operands.RULES,
    *quantization.RULES,
    *axes.RULES,
    *shapes.RULES,
    *values.RULES,
)
CHECKED_CUSTOM_OPERATORS = (*QUANTIZERS, "LabelEncoder")


@cache
def _get_rules(op: str, domain: str) -> tuple[ValidityRule, ...]:
    # An operator of another domain may share only its name with a standard one.
    if domain and op not in CHECKED_CUSTOM_OPERATORS:
        return ()
    return tuple(rule for rule in RULES if rule.operators is None or op in rule.operators)


def validate_program(
    program: Program, types: dict[str, TensorType], computed_values: dict[str, Array] | None = None
) -> None:
    """Raise RejectionError if `program` violates a rule. A rule holds if a shape or value that it needs is unknown.

    `computed_values` are intermediates that were observed in a run of the program.
    """
    if _has_conflicting_symbolic_dims(program):
        raise RejectionError(ValidityReason.ONE_DIMENSION_NAME_FOR_TWO_SIZES)
    if violation := find_violated_rule(program, types, computed_values):
        rule, op = violation
        raise RejectionError(rule.reason, op)


def find_violated_rule(
    program: Program, types: dict[str, TensorType], computed_values: dict[str, Array] | None = None
) -> tuple[ValidityRule, str] | None:
    """Return the first violated rule of the first invalid node, and the operator of that node."""
    context = ValidationContext(program, types, computed_values or {})
    for node in program.list_all_nodes():
        for rule in _get_rules(node.op, node.domain):
            if rule.is_violated(node, context):
                return rule, node.op
    return None


def _has_conflicting_symbolic_dims(program: Program) -> bool:
    sizes: dict[str, int] = {}
    for name, dims in program.symbolic_dims.items():
        if name not in program.inputs:
            continue
        for dim, size in zip(dims, program.inputs[name].shape):
            if isinstance(dim, str) and sizes.setdefault(dim, size) != size:
                return True
    return False
