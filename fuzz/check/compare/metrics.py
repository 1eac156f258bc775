"""Measures how far two tensors are apart."""

import numpy as np

from ...oracle.comparison import Outputs, compute_absolute_error, get_output_name
from ...programs.program import Array
from ..answers import OutputError

# An element below this on both sides is an attention mask. It would dominate a norm, and its value is arbitrary.
MAX_MASK_VALUE = -9_000.0


def compute_relative_error(expected: Array, actual: Array) -> float:
    """Return the norm of the difference over the larger norm, at most 2. It is 1 if a non-finite element differs."""
    if expected.shape != actual.shape:
        return 1.0
    if expected.dtype.kind == "O" or actual.dtype.kind == "O":
        return float(np.any(expected != actual))
    left, right = expected.astype(float).ravel(), actual.astype(float).ravel()
    is_mask = (left < MAX_MASK_VALUE) & (right < MAX_MASK_VALUE)
    is_same_non_finite = (np.isinf(left) & (left == right)) | (np.isnan(left) & np.isnan(right))
    is_measured = ~(is_mask | is_same_non_finite)
    left, right = left[is_measured], right[is_measured]
    if np.array_equal(left, right):
        return 0.0
    error = np.linalg.norm(left - right) / max(np.linalg.norm(left), np.linalg.norm(right))
    return float(error) if np.isfinite(error) else 1.0


def measure_output_errors(expected: Outputs, actual: Outputs, output_names: list[str]) -> list[OutputError]:
    """Return the errors of the non-empty numeric outputs that have one shape on both sides."""
    return [
        _measure_output_error(get_output_name(label, output_names), value, actual[label])
        for label, value in expected.items()
        if label in actual and actual[label].shape == value.shape and value.size
        if "O" not in (value.dtype.kind, actual[label].dtype.kind)
    ]


def _measure_output_error(name: str, expected: Array, actual: Array) -> OutputError:
    left, right = expected.astype(float), actual.astype(float)
    largest = compute_absolute_error(left, right).max()
    cosine = np.vdot(left, right) / (np.linalg.norm(left.ravel()) * np.linalg.norm(right.ravel()))
    has_classes = left.ndim > 0 and left.shape[-1] > 1 and expected.dtype.kind == "f"
    return OutputError(
        output=name,
        largest_difference=float(largest) if np.isfinite(largest) else None,
        cosine_similarity=float(cosine) if np.isfinite(cosine) else None,
        top1_agreement=float(np.mean(left.argmax(-1) == right.argmax(-1))) if has_classes else None,
    )
