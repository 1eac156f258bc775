"""Tells a gross error from a slight one. A pass that is always slightly wrong would otherwise hide its other bugs."""

import math

import numpy as np

from ..oracle.comparison import compute_absolute_error, get_finite_magnitude
from ..oracle.evaluator import Evaluator
from ..oracle.execution import ExecutionRequest, execute_programs
from ..oracle.verdict import Failed
from ..programs.build import CompiledProgram
from ..programs.random_operators import has_random_operator

# An error is gross above this fraction of the values, and is another kind of error than one this many times smaller.
MIN_GROSS_ERROR = 0.1
MIN_ERROR_RATIO = 5


def estimate_relative_error(failure: Failed) -> float:
    """Return the largest error as a fraction of the largest sampled element, or 1 if it is not a finite number."""
    if not failure.difference:
        return 1.0
    try:
        magnitude = max(abs(float(element.unfused)) for element in failure.difference.elements)
        error = float(failure.difference.largest) / magnitude
    except ValueError, ZeroDivisionError:
        return 1.0
    return min(error, 1.0) if math.isfinite(error) else 1.0


def is_much_larger(error: float, other_error: float) -> bool:
    return error > max(MIN_GROSS_ERROR, MIN_ERROR_RATIO * other_error)


@np.errstate(all="ignore")
def has_gross_error(evaluator: Evaluator, compiled: CompiledProgram) -> bool:
    """Return whether a float output differs grossly in one run of each side. No tolerance rule is applied."""
    if has_random_operator(compiled.program):
        return False
    request = ExecutionRequest(evaluator.create_fused_job(compiled, traced_passes=None))
    (results,) = execute_programs(evaluator.runner, [request], single_round_trip=True)
    for label, expected in results.unfused.outputs.items():
        actual = results.fused.outputs.get(label, expected)
        if expected.dtype.kind == "f" and actual.shape == expected.shape:
            # Near zero, rounding alone can be a large fraction of the values.
            threshold = MIN_GROSS_ERROR * float(get_finite_magnitude(expected).max(initial=1))
            if compute_absolute_error(expected, actual).max(initial=0) > threshold:
                return True
    return False
