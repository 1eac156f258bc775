"""Measures the difference between the two sides before any tolerance rule is applied."""

import numpy as np

from ..oracle.comparison import (
    SIGNIFICANT_RELATIVE_ERROR,
    Outputs,
    are_identical,
    compare_output,
    compute_absolute_error,
    describe_shape_mismatch,
)
from ..oracle.execution import ResultPair
from ..oracle.verdict import Failed
from ..programs.build import CompiledProgram
from ..programs.program import Array
from ..records.reasons import Symptom
from ..targets.target import Target


def compute_largest_difference(expected: Outputs, actual: Outputs) -> float | None:
    if describe_shape_mismatch(expected, actual):
        return None
    labels = [label for label, value in expected.items() if not are_identical(value, actual[label])]
    with np.errstate(all="ignore"):
        errors = (compute_absolute_error(expected[label], actual[label]) for label in labels)
        return max((float(error.max(initial=0, where=error < np.inf)) for error in errors), default=0.0)


def find_significant_difference(compiled: CompiledProgram, results: ResultPair, target: Target) -> Failed | None:
    """Return a difference that is too large for the verdict `equivalent`. A tolerance rule may still explain it."""
    expected_outputs, actual_outputs = results.unfused.outputs, results.fused.outputs
    if results.fused.error:
        return None
    if detail := describe_shape_mismatch(expected_outputs, actual_outputs, compiled.program.outputs):
        return Failed(Symptom.WRONG_SHAPE, detail)
    with np.errstate(all="ignore"):
        for label, expected in expected_outputs.items():
            if may_differ_significantly(expected, actual_outputs[label]):
                comparison = compare_output(label, expected, actual_outputs[label], target, thorough=True)
                if comparison.mismatch_mask.any() and comparison.is_significant(target):
                    difference = comparison.to_difference(compiled.program.outputs)
                    return Failed(Symptom.WRONG_VALUE, str(difference), difference)
    return None


def may_differ_significantly(expected: Array, actual: Array) -> bool:
    """This avoids the float64 copies of a comparison. An element that is not finite makes it return True."""
    if expected.dtype.kind != "f" or not expected.size:
        return True
    return not np.abs(expected - actual).max() <= SIGNIFICANT_RELATIVE_ERROR * np.abs(expected).max() < np.inf
