"""Summaries that the server computes, because sending every value of every run to the client would be slow."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.random import default_rng  # NumPy imports this lazily, which would be repeated after each fork.

from .protocol import PHASE_INPUT_NAME, ExecutionError, Job, Reply

# An `output_bounds` job tests its `stop_thresholds` only after these run counts. Rounding is nearly always explained
# within the first few runs, and for a small program a test costs as much as a run.
EARLY_STOP_RUN_COUNTS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 32)
# The bits of `non_finite_classes`.
NAN_CLASS, POSITIVE_INFINITY_CLASS, NEGATIVE_INFINITY_CLASS = 1, 2, 4


def classify_non_finite(value: Any) -> Any:
    """Return the class bit of each element of `value`, or 0 if the element is finite."""
    if value.dtype.kind != "f":
        return np.zeros(value.shape, np.uint8)
    conditions = [np.isnan(value), np.isposinf(value), np.isneginf(value)]
    return np.select(conditions, [NAN_CLASS, POSITIVE_INFINITY_CLASS, NEGATIVE_INFINITY_CLASS]).astype(np.uint8)


def measure_value_ranges(runtime: Any, job: Job, reply: Reply) -> None:
    outputs = runtime.run_session(runtime.get_unfused_session(job), job["inputs"])
    reply["outputs"] = {
        label: np.array([value.min(), value.max()] if value.size else [0, 0], value.dtype)
        for label, value in outputs.items()
        if value.dtype.kind in "fiub"
    }
    reply["shapes"] = {label: value.shape for label, value in outputs.items()}


class BoundsAccumulator:
    """The extremes of one output over several runs. The attributes are the fields of the oracle's `OutputBounds`."""

    def __init__(self, shape: list[int]) -> None:
        self.min_shape, self.max_shape = list(shape), list(shape)
        self.sample_count = 0
        self.lower: Any = None
        self.upper: Any = None
        self.non_finite_classes: Any = None

    def add_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) == len(self.min_shape):
            self.min_shape = list(map(min, self.min_shape, shape))
            self.max_shape = list(map(max, self.max_shape, shape))

    def add_sample(self, value: Any) -> None:
        lower = upper = value
        if value.dtype.kind == "f" and not np.isfinite(value).all():
            classes = classify_non_finite(value)
            previous_classes = 0 if self.non_finite_classes is None else self.non_finite_classes
            self.non_finite_classes = np.asarray(classes | previous_classes)
            lower, upper = np.where(classes, np.inf, value), np.where(classes, -np.inf, value)
        if self.sample_count:
            np.minimum(self.lower, lower, out=self.lower)
            np.maximum(self.upper, upper, out=self.upper)
        else:
            self.lower, self.upper = lower.copy(), upper.copy()
        self.sample_count += 1

    def has_crossed(self, indices: Any, lower_thresholds: Any, upper_thresholds: Any) -> bool:
        if not self.sample_count:
            return False
        crossed = (self.lower.flat[indices] < lower_thresholds) | (self.upper.flat[indices] > upper_thresholds)
        return bool(crossed.all())


def sample_output_bounds(runtime: Any, job: Job, reply: Reply) -> None:
    session, rng = runtime.get_unfused_session(job), default_rng(0)
    expected_shapes, thresholds = job["expected_shapes"], job["stop_thresholds"]
    accumulators = {label: BoundsAccumulator(shape) for label, shape in expected_shapes.items()}
    for run_count in range(1, job["run_count"] + 1):
        phase = (
            {PHASE_INPUT_NAME: np.array(rng.uniform(1, 100), np.float32)} if PHASE_INPUT_NAME in job["inputs"] else {}
        )
        try:
            outputs = runtime.run_session(session, {**job["inputs"], **phase})
        except ExecutionError as error:
            # Noise can move an index out of range in one run and not in the next.
            reply["message"] = error.message
            continue
        for label in accumulators.keys() & outputs.keys():
            if list(outputs[label].shape) == expected_shapes[label]:
                accumulators[label].add_sample(outputs[label])
            else:
                accumulators[label].add_shape(outputs[label].shape)
        may_stop = run_count in EARLY_STOP_RUN_COUNTS and thresholds
        if may_stop and all(accumulators[label].has_crossed(*entry) for label, entry in thresholds.items()):
            break
    reply["bounds"] = {label: vars(accumulator) for label, accumulator in accumulators.items()}
