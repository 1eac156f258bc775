"""The tolerance rules for values that the unfused side does not define.

The ranges of the operands preselect the nodes. The instrumented program then tests each element, in every iteration.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...programs import dtypes, edits
from ...programs.build import CompiledProgram, Types
from ...programs.operators import QUANTIZERS
from ...programs.program import Array, Node
from ...records.reasons import RejectionReason
from ...targets.jobs import UnfusedJob
from ..comparison import Outputs, are_identical, compute_absolute_error
from ..perturbation.substitution import Substitution, SubstitutionBuilder
from ..value_ranges import Ranges
from . import experiments
from .rule import Discrepancy, Explanation

INTEGER_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "Add": np.add.outer,
    "Sub": np.subtract.outer,
    "Mul": np.multiply.outer,
    "Pow": np.power.outer,
    "Neg": np.negative,
    "Abs": np.abs,
}
# An element that reads uninitialized memory can repeat its value by chance.
UNFUSED_RERUN_COUNT = 8


class UndefinedBehavior(NamedTuple):
    reason: RejectionReason
    applies_to: Callable[[Node, Types], bool]
    # Takes the ranges of the operands, and may overestimate.
    may_occur: Callable[[Node, list[tuple[float, float]], Types], bool]
    substitute: Substitution

    def explain(self, discrepancy: Discrepancy) -> Explanation:
        compiled = discrepancy.context.inlined_program
        nodes = [node for node in compiled.program.list_all_nodes() if self.applies_to(node, compiled.types)]
        if not nodes:
            return {}
        value_ranges = discrepancy.context.value_ranges
        nodes = [
            node
            for node in nodes
            if node in value_ranges.loop_nodes
            or self.may_occur(node, _get_operand_ranges(node, value_ranges.ranges), compiled.types)
        ]
        return experiments.find_dependent_elements(discrepancy, dict.fromkeys(nodes, self.substitute))


def _get_operand_ranges(node: Node, ranges: Ranges) -> list[tuple[float, float]]:
    """An operand without a range is empty, or in a branch that is not executed."""
    return [ranges.get(name, (1.0, 1.0)) for name in node.inputs]


def _has_type(name: str, types: Types, is_of_kind: Callable[[np.dtype[np.generic]], bool]) -> bool:
    return name in types and is_of_kind(types[name].dtype)


def _is_out_of_range(values: Array, node: Node, types: Types) -> bool:
    low, high = dtypes.get_limits(types[node.outputs[0]].dtype)
    return not float(low - 1) < values.min() <= values.max() < float(high + 1)


def _replace_out_of_range(builder: SubstitutionBuilder, node: Node) -> None:
    low, high = dtypes.get_limits(builder.types[node.outputs[0]].dtype)
    operands = [builder.add_cast(name, dtypes.FLOAT64) for name in node.inputs]
    exact = operands[0] if node.op in ("Cast", "CastLike") else builder.add_node(node.op, *operands)
    builder.replace_output(node, 0, lambda _: builder.select_outside(exact, low - 1, high + 1))


def _replace_invalid_scale(builder: SubstitutionBuilder, node: Node) -> None:
    builder.replace_input(node, 1, lambda scale: builder.select_outside(builder.add_node("Abs", scale), 0, math.inf))


INVALID_SCALE = UndefinedBehavior(
    RejectionReason.INVALID_SCALE,
    lambda node, types: node.op in QUANTIZERS and node.inputs[1] in types,
    lambda node, ranges, types: not (np.isfinite(ranges[1]).all() and ranges[1][0] * ranges[1][1] > 0),
    _replace_invalid_scale,
)
QUANTIZED_NAN = UndefinedBehavior(
    RejectionReason.QUANTIZES_NAN,
    lambda node, types: node.op in ("QuantizeLinear", "DynamicQuantizeLinear") and node.inputs[0] in types,
    lambda node, ranges, types: math.isnan(ranges[0][0]),
    lambda builder, node: builder.replace_input(node, 0, builder.select_nan),
)
CAST_OUT_OF_RANGE = UndefinedBehavior(
    RejectionReason.CAST_OUT_OF_RANGE,
    lambda node, types: (
        node.op in ("Cast", "CastLike")
        and _has_type(node.inputs[0], types, dtypes.is_float)
        and _has_type(node.outputs[0], types, dtypes.is_integer)
    ),
    lambda node, ranges, types: _is_out_of_range(np.array(ranges[0]), node, types),
    _replace_out_of_range,
)
INTEGER_OVERFLOW = UndefinedBehavior(
    RejectionReason.INTEGER_OVERFLOW,
    lambda node, types: node.op in INTEGER_FUNCTIONS and _has_type(node.outputs[0], types, dtypes.is_integer),
    lambda node, ranges, types: _is_out_of_range(INTEGER_FUNCTIONS[node.op](*map(np.array, ranges)), node, types),
    _replace_out_of_range,
)
UNDEFINED_BEHAVIORS = (INVALID_SCALE, QUANTIZED_NAN, CAST_OUT_OF_RANGE, INTEGER_OVERFLOW)


def explain_unfused_nondeterminism(discrepancy: Discrepancy) -> Explanation:
    """Explain the elements and shapes that differ between runs of the unfused side."""
    context = discrepancy.context
    job = UnfusedJob(context.compiled.serialized_model, context.inputs)
    expected = {label: context.unfused_outputs[label] for label in discrepancy.labels}
    reruns = [context.runner.run_job(job).outputs]
    if all(label in reruns[0] and are_identical(value, reruns[0][label]) for label, value in expected.items()):
        return {}
    reruns += [result.outputs for result in context.runner.run_jobs([job] * UNFUSED_RERUN_COUNT)]
    explanation: dict[str, Array | bool] = {}
    for label, value in expected.items():
        values = [outputs[label] for outputs in reruns if label in outputs]
        if any(other.shape != value.shape for other in values):
            explanation[label] = True
        elif label not in discrepancy.reshaped_labels:
            explanation[label] = np.any([compute_absolute_error(value, other) > 0 for other in values], axis=0)
    return explanation


def explain_misdeclared_shapes(discrepancy: Discrepancy) -> Explanation:
    """A target may trust a declared shape, so the outputs behind an untrue one are not defined."""
    context = discrepancy.context
    if not context.compiled.is_validated or discrepancy.is_reference:
        return {}
    if not context.compiled.matches_declared_shapes(context.unfused_outputs):
        # The untrue shape can originate at any node, so every output that shares one with it is affected.
        names = _find_shared_results(context.inlined_program, context.unfused_outputs)
    else:
        names = context.misdeclared_values
    return dict.fromkeys(experiments.select_dependent_labels(discrepancy, names), True) if names else {}


def _find_shared_results(compiled: CompiledProgram, outputs: Outputs) -> list[str]:
    """Return the values from which the outputs with an untrue declared shape are computed."""
    program = compiled.program.copy()
    program.outputs = [
        name
        for index, name in enumerate(program.outputs)
        if str(index) in outputs and not compiled.matches_declared_shapes({str(index): outputs[str(index)]})
    ]
    edits.remove_dead_code(program)
    return list(program.get_producers())
