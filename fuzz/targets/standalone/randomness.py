"""Compares the distributions of outputs over many runs. repro.py contains a copy, so this needs only NumPy.

Each test pairs run i of one side with run i of the other. If both sides have one distribution, the paired differences
d are symmetric about zero, and Hoeffding's inequality bounds the probability of |sum(d)| > t * sqrt(sum(d * d)) by
2 * exp(-t * t / 2), whatever that distribution is.
"""

from typing import Any

import numpy as np

# Enough runs to detect a shift of a quarter of a standard deviation in one element.
RANDOMNESS_RUN_COUNT = 2000
# The t above. One test then gives a false alarm with a probability below 5e-11.
SIGNIFICANCE_THRESHOLD = 7.0
# For each output. It is divisible by 2 to 6, so equal positions in the halves or thirds of an output are sampled.
MAX_SAMPLED_ELEMENTS = 240
# The number of pairs grows with the square of this.
MAX_CORRELATED_ELEMENTS = 720
# In mean absolute deviations. It keeps a heavy tail from dominating the sums.
MAX_STANDARD_SCORE = 4.0
# A standardized statistic must change by this much, in addition to the tolerance.
MIN_EFFECT_SIZE = 0.02
ROUNDING_EPSILONS = 32
# Replaces infinities. Its square is finite in float64.
MAX_SAMPLE_MAGNITUDE = 1e100


def describe_lost_randomness(unfused_runs: Any, fused_runs: Any, tolerances: Any = None) -> str:
    """Return how the distributions differ, or "". Each run is a dict of arrays by output label.

    `tolerances` gives, by label, the absolute error that has a cause other than the random operators.
    """
    runs, run_count = [*unfused_runs, *fused_runs], len(unfused_runs)
    names, columns = [], []
    for label, first_value in runs[0].items():
        if first_value.dtype.kind not in "fiub" or not all(label in run for run in runs):
            continue
        element_names, samples = sample_elements([run[label] for run in runs])
        epsilon = float(np.finfo(first_value.dtype).eps) if first_value.dtype.kind == "f" else 0.0
        center = np.median(samples, axis=0)
        tolerance = ROUNDING_EPSILONS * epsilon * np.abs(center) + (tolerances or {}).get(label, 0.0)
        unfused, fused = samples[:run_count], samples[run_count:]
        if (np.abs(unfused[1:] - unfused[0]) > tolerance).any(axis=1).all() and (fused == fused[0]).all():
            return f"output {label} no longer varies between runs"
        spread = np.abs(samples - center).mean(axis=0)
        is_random = (np.ptp(unfused, axis=0) > tolerance) | (np.ptp(fused, axis=0) > tolerance)
        indices = np.flatnonzero(is_random & (spread > tolerance))
        if not len(indices):
            continue
        scores = np.clip((samples - center)[:, indices] / spread[indices], -MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)
        margins = MIN_EFFECT_SIZE + tolerance[indices] / spread[indices]
        if statistic := find_changed_statistic(scores[:run_count], scores[run_count:], margins):
            return f"the {statistic} of output {label} over {run_count} runs has changed"
        names += [f"{element_names[index]} of output {label}" for index in indices]
        columns.append(np.vstack([scores, margins]))
    if not columns:
        return ""
    table = np.hstack(columns)[:, :MAX_CORRELATED_ELEMENTS]
    pair = find_changed_correlation(table[:run_count], table[run_count:-1], table[-1])
    return f"the correlation between {names[pair[0]]} and {names[pair[1]]} has changed" if pair else ""


def sample_elements(values: Any) -> Any:
    """Return the names of evenly spaced elements and of the size, and a matrix of them with one row for each run."""
    size = min(value.size for value in values)
    count = min(size, MAX_SAMPLED_ELEMENTS)
    indices = np.arange(count) * size // max(count, 1)
    elements = np.array([value.flat[indices] for value in values], float)
    samples = np.column_stack([elements, [value.size for value in values]])
    names = [*(f"element {index}" for index in indices), "the size"]
    return names, np.clip(np.nan_to_num(samples, nan=MAX_SAMPLE_MAGNITUDE), -MAX_SAMPLE_MAGNITUDE, MAX_SAMPLE_MAGNITUDE)


def find_changed_statistic(unfused: Any, fused: Any, margins: Any) -> str:
    """Return the name of a statistic that differs for one column, or on average over the columns, or ""."""
    statistics: dict[str, Any] = {"mean": np.positive, "spread": np.abs, "variance": np.square}
    margins = np.append(margins, margins.mean())
    for name, compute_statistic in statistics.items():
        differences = compute_statistic(unfused) - compute_statistic(fused)
        differences = np.column_stack([differences, differences.mean(axis=1)])
        if is_significant(differences.sum(axis=0), np.square(differences).sum(axis=0), len(unfused) * margins).any():
            return name
    return ""


def find_changed_correlation(unfused: Any, fused: Any, margins: Any) -> Any:
    """Return the indices of two columns whose product has another mean on each side, or None."""

    def sum_products(matrix: Any) -> Any:
        return matrix.T @ matrix

    sums = sum_products(unfused) - sum_products(fused)
    square_sums = sum_products(unfused**2) + sum_products(fused**2) - 2 * sum_products(unfused * fused)
    pairs = np.argwhere(np.triu(is_significant(sums, square_sums, len(unfused) * np.add.outer(margins, margins)), 1))
    return pairs[0].tolist() if len(pairs) else None


def is_significant(sums: Any, square_sums: Any, margins: Any) -> Any:
    return np.abs(sums) - margins > SIGNIFICANCE_THRESHOLD * np.sqrt(np.abs(square_sums))
