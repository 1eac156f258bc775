"""The extremes of a program's outputs over repeated runs of an instrumented copy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..programs.build import serialize_unvalidated
from ..programs.program import Array, Program
from ..targets.jobs import OutputBoundsJob
from .comparison import compute_absolute_error
from .execution import JobRunner


@dataclass(frozen=True)
class OutputBounds:
    # By axis, over the expected shape and the shapes of all runs.
    min_shape: list[int]
    max_shape: list[int]
    # The number of runs that gave the expected shape. The other fields describe only those runs.
    sample_count: int = 0
    # The extremes of the finite samples of each element. They are inf and -inf if it has none.
    lower: Array | None = None
    upper: Array | None = None
    # For each element, the union of `statistics.classify_non_finite` over the runs. None if all were finite.
    non_finite_classes: Array | None = None

    @property
    def has_variable_shape(self) -> bool:
        return self.min_shape != self.max_shape

    def get_extremes(self) -> tuple[Array, Array]:
        assert self.lower is not None and self.upper is not None
        return self.lower, self.upper

    def get_classes(self) -> Array:
        return np.zeros((), np.uint8) if self.non_finite_classes is None else self.non_finite_classes

    def has_finite_sample(self) -> Array:
        return np.asarray(np.less_equal(*self.get_extremes()), bool)

    def compute_deviation(self, expected: Array) -> Array:
        """Return the largest distance of a finite sample from each finite element of `expected`, and 0 for others."""
        deviation = np.maximum(*(compute_absolute_error(expected, extreme) for extreme in self.get_extremes()))
        return np.asarray(np.where(deviation < np.inf, deviation, 0.0) if expected.dtype.kind == "f" else deviation)


@dataclass(frozen=True)
class Sampling:
    # By output label.
    bounds: dict[str, OutputBounds]
    # The message of the last run that failed, or "".
    error_message: str


class Sampler:
    def __init__(self, runner: JobRunner, program: Program) -> None:
        self._runner, self._model, self._inputs = runner, serialize_unvalidated(program), program.inputs

    def sample_bounds(
        self,
        expected_shapes: Mapping[str, Sequence[int]],
        run_count: int,
        stop_thresholds: Mapping[str, list[Array]] | None = None,
    ) -> Sampling:
        """Return the bounds of the outputs that `expected_shapes` lists."""
        shapes = {label: list(shape) for label, shape in expected_shapes.items()}
        result = self._runner.run_job(OutputBoundsJob(self._model, self._inputs, shapes, run_count, stop_thresholds))
        bounds = {
            label: OutputBounds(**result.bounds[label]) if label in result.bounds else OutputBounds(shape, shape)
            for label, shape in shapes.items()
        }
        return Sampling(bounds, result.message or result.error)
