"""Compares the types, shapes and elements of two sets of outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..programs import dtypes
from ..programs.program import Array, DType
from ..records.difference import Difference, Element
from ..targets.target import Target

# Tensors by label, as in `ExecutionResult.outputs`.
Outputs = Mapping[str, Array]

# Enough to show a pattern in a report, and for repro.py to detect a partial fix.
MAX_REPORTED_ELEMENTS = 8
# Reordering a float32 sum of a thousand terms changes it by less than this many ulp.
ROUNDING_ULPS = 32
# Kernels for 16-bit floats accumulate in float32, and round once.
HALF_ROUNDING_ULPS = 2
# A rounding difference below this fraction of the largest element is not reported, even as tolerated.
SIGNIFICANT_RELATIVE_ERROR = 2.0**-10
# Without an envelope, cancellation may increase the relative error of an element by at most this factor.
MAX_CANCELLATION_FACTOR = 256


@dataclass
class OutputComparison:
    """One output on which the two sides are not identical. Rounding envelopes increase `tolerance` in place."""

    label: str
    expected: Array
    actual: Array
    absolute_error: Array
    tolerance: Array
    # The elements that a tolerance rule has explained without a bound on their error.
    explained_mask: Array | bool = False

    @property
    def mismatch_mask(self) -> Array:
        mask = np.asarray(self.absolute_error > self.tolerance)
        return mask if self.explained_mask is False else np.asarray(mask & np.logical_not(self.explained_mask))

    def explain_elements(self, mask: Array | bool) -> None:
        self.explained_mask = np.logical_or(self.explained_mask, mask)

    def copy(self) -> OutputComparison:
        return replace(self)

    def select_elements(self, mask: Array) -> OutputComparison:
        """Return a comparison whose mismatches are the elements of `mask`, even those that equal their expectation."""
        return replace(self, tolerance=np.full(mask.shape, -1.0), explained_mask=~mask)

    def is_significant(self, target: Target) -> bool:
        """Return whether a mismatch affects more than the last digits of the largest element."""
        if self.expected.dtype.kind != "f":
            return True
        relative_error = max(
            SIGNIFICANT_RELATIVE_ERROR, 4 * get_rounding_tolerance(get_effective_dtype(self.expected.dtype, target))
        )
        max_error = self.absolute_error.max(where=self.mismatch_mask, initial=0)
        return bool(max_error > relative_error * get_finite_magnitude(self.expected).max())

    def to_difference(self, output_names: Sequence[str]) -> Difference:
        indices, tolerance = np.flatnonzero(self.mismatch_mask), np.maximum(self.tolerance, 0)
        worst_index = int(indices[self.absolute_error.flat[indices].argmax()])
        elements = [
            Element(index, str(self.expected.flat[index]), str(self.actual.flat[index]), float(tolerance.flat[index]))
            for index in sorted({*indices[: MAX_REPORTED_ELEMENTS - 1].tolist(), worst_index})
        ]
        return Difference(
            label=self.label,
            output=get_output_name(self.label, output_names),
            shape=list(self.expected.shape),
            count=len(indices),
            largest=f"{self.absolute_error.flat[worst_index]:.3g}",
            elements=elements,
        )


def compare_output(label: str, expected: Array, actual: Array, target: Target, *, thorough: bool) -> OutputComparison:
    """Compare two tensors of equal type and shape, with the tolerance that applies before any envelope."""
    magnitude = get_finite_magnitude(expected)
    if target.has_fixed_tolerance:
        # In float64, because the magnitude of int8 -128 is no int8.
        magnitude = np.abs(expected.astype(float)) if expected.dtype.kind in "iu" else magnitude
        tolerance = (target.atol or 0) + (target.rtol or 0) * magnitude
    elif expected.dtype.kind != "f":
        tolerance = np.zeros(expected.shape)
    else:
        relative_error = get_rounding_tolerance(get_effective_dtype(expected.dtype, target), target.spec.narrows_types)
        tolerance = relative_error * magnitude
        if not thorough and (nonzero := magnitude[magnitude > 0]).size:
            # Cancellation leaves an element with the error of a typical one. The limit keeps a small element among
            # huge ones, such as a score among masked scores, from inheriting their tolerance.
            median_index = (nonzero.size - 1) // 2
            typical_error = relative_error * np.partition(nonzero, median_index)[median_index]
            limit = min(SIGNIFICANT_RELATIVE_ERROR, MAX_CANCELLATION_FACTOR * relative_error)
            tolerance = np.maximum(tolerance, np.minimum(typical_error, limit * magnitude))
    return OutputComparison(label, expected, actual, compute_absolute_error(expected, actual), np.asarray(tolerance))


def select_mismatches(comparisons: Sequence[OutputComparison]) -> list[OutputComparison]:
    return [comparison for comparison in comparisons if comparison.mismatch_mask.any()]


def get_effective_dtype(dtype: DType, target: Target) -> DType:
    """Return the type to which `target` may round a value of `dtype`."""
    precision = target.precision_dtype
    return precision if precision is not None and dtypes.is_wide_float(dtype) else dtype


def get_rounding_tolerance(dtype: DType, narrows_types: bool = False) -> float:
    """Return the relative error that rounding may cause in one value. `narrows_types` treats double as float."""
    if narrows_types and dtype == dtypes.FLOAT64:
        dtype = dtypes.FLOAT32
    return dtypes.get_ulp(dtype) * (ROUNDING_ULPS if dtype.itemsize > 2 else HALF_ROUNDING_ULPS)


def get_output_name(label: str, output_names: Sequence[str]) -> str:
    """Return `label` with its leading index replaced by the name of that output."""
    index, separator, suffix = label.partition(".")
    return (output_names[int(index)] if int(index) < len(output_names) else index) + separator + suffix


def describe_shape_mismatch(expected: Outputs, actual: Outputs, output_names: Sequence[str] = ()) -> str:
    """Return the first difference in the number, types or shapes of the outputs, or "". repro.py parses this text."""
    if expected.keys() != actual.keys():
        if missing := [label for label in expected if label not in actual]:
            return f"the output {get_output_name(missing[0], output_names)} is missing"
        return f"expected {len(expected)} outputs, got {len(actual)}"
    for label, expected_value in expected.items():
        actual_value = actual[label]
        if expected_value.shape != actual_value.shape or expected_value.dtype != actual_value.dtype:
            name = get_output_name(label, output_names)
            return f"output {name}: expected {_format_type(expected_value)}, got {_format_type(actual_value)}"
    return ""


def _format_type(value: Array) -> str:
    return f"{value.dtype.name}{list(value.shape)}"


def are_identical(left: Array, right: Array) -> bool:
    """Return whether two tensors of equal type and shape are bitwise equal."""
    return bool((left == right).all()) if left.dtype.kind == "O" else left.tobytes() == right.tobytes()


def are_outputs_identical(left: Outputs, right: Outputs) -> bool:
    if describe_shape_mismatch(left, right):
        return False
    return all(are_identical(value, right[label]) for label, value in left.items())


def compute_absolute_error(left: Array, right: Array) -> Array:
    """Return the error of each element. It is infinite for unequal strings and for unequal non-finite values."""
    if left.dtype.kind == "O":
        return np.where(left == right, 0.0, np.inf)
    error = np.asarray(np.abs(np.subtract(left, right, dtype=float)))
    if left.dtype.kind != "f":
        # Two large integers can differ and convert to the same float.
        return np.asarray(np.maximum(error, left != right))
    if np.isfinite(error).all():
        return error
    equal_mask = (left == right) | (np.isnan(left) & np.isnan(right))
    return np.where(equal_mask, 0.0, np.where(np.isnan(error), np.inf, error))


def get_finite_magnitude(value: Array) -> Array:
    """Return the absolute value of each finite float, and zero for every other element."""
    if value.dtype.kind != "f":
        return np.zeros(value.shape)
    magnitude = np.abs(value, dtype=float)
    return np.where(magnitude < np.inf, magnitude, 0.0)
