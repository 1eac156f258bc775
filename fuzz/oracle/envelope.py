"""The rounding envelope: how far rounding alone can change each output element, measured by perturbed runs."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from ..programs import dtypes, edits
from ..programs.build import CompiledProgram
from ..programs.program import Array, Node, Program
from ..targets.jobs import UnfusedJob
from ..targets.standalone.statistics import NAN_CLASS, classify_non_finite
from .bounds import OutputBounds, Sampler, Sampling
from .comparison import OutputComparison, select_mismatches
from .execution import JobRunner
from .perturbation import Perturbation, perturb_program
from .perturbation.rounding import INTEGER_ROUNDING_OPERATORS
from .perturbation.substitution import SubstitutionBuilder, substitute_elements
from .value_ranges import observe_values

# The tolerance as a multiple of the observed deviation. A sample underestimates the true extreme, and a fused kernel
# rounds different intermediates.
ROUNDING_MARGIN = 4
# Two runs explain nearly all rounding differences, and sampling then stops early.
QUICK_RUN_COUNT = 4
# A tie that flips in only one direction can take many runs to appear, so a failure is reported only after these.
FULL_RUN_COUNT = 64
# Sampling stops slightly later than necessary, so that the server and the client need not round identically.
STOP_THRESHOLD_FACTOR = 1.01
# Noise can move an operand of these out of its domain, and one NaN in a sum then hides the rounding of every term.
DOMAIN_LIMITED_OPERATORS = {"Sqrt", "Pow", "Log", "Acos", "Asin", "Acosh", "Atanh"}
# The shape of their result depends on the values of their operands.
DATA_DEPENDENT_SHAPE_OPERATORS = {"NonZero", "NonMaxSuppression", "Unique", "Compress"}


class Envelope:
    def __init__(
        self, runner: JobRunner, compiled: CompiledProgram, extra_perturbations: Mapping[str, Perturbation]
    ) -> None:
        """`extra_perturbations` are added to the named values, in addition to rounding error."""
        self._runner, self._compiled, self._extra_perturbations = runner, compiled, extra_perturbations
        self._sampler = self._create_sampler(compiled.program)
        # By run count, the bounds of samplings that did not stop early.
        self._complete_bounds: dict[int, dict[str, OutputBounds]] = {}
        # By label, why no perturbed run gave the output with its expected shape.
        self.sampling_errors: dict[str, str] = {}

    def sample_shapes(self, expected_shapes: Mapping[str, Sequence[int]]) -> Sampling:
        return self._sampler.sample_bounds(expected_shapes, FULL_RUN_COUNT)

    def sample_holdout(
        self, expected_shapes: Mapping[str, Sequence[int]], run_count: int, noise_stream: int
    ) -> Sampling:
        """Return the bounds of runs with other noise than that of the tolerances, whose `noise_stream` is 0."""
        return self._create_sampler(self._compiled.program, noise_stream).sample_bounds(expected_shapes, run_count)

    def expand_tolerances(
        self, comparisons: Sequence[OutputComparison], run_count: int, margin: float = ROUNDING_MARGIN
    ) -> list[OutputComparison]:
        """Raise each tolerance to `margin` times the sampled deviation. Return the comparisons that still mismatch."""
        if not comparisons:
            return []
        bounds = self._complete_bounds.setdefault(run_count, {})
        if any(comparison.label not in bounds for comparison in comparisons):
            bounds = _sample_bounds(self._sampler, comparisons, run_count, margin).bounds
        for comparison in comparisons:
            apply_bounds(comparison, bounds[comparison.label], margin)
        if mismatches := select_mismatches(comparisons):
            self._complete_bounds[run_count] |= bounds
        if undersampled := [entry for entry in mismatches if _is_undersampled(entry, bounds[entry.label], run_count)]:
            sampling = _sample_bounds(self._stabilized_sampler, undersampled, run_count, margin)
            for comparison in undersampled:
                label = comparison.label
                apply_bounds(comparison, sampling.bounds[label], margin, finite_only=True)
                if not (bounds[label].sample_count or sampling.bounds[label].sample_count):
                    self.sampling_errors[label] = sampling.error_message or "the shape of the output changes"
        return select_mismatches(mismatches)

    @cached_property
    def _stabilized_sampler(self) -> Sampler:
        """Samples a copy whose shapes and indices cannot change, and in which noise causes no NaN."""
        program, types = self._compiled.program.copy(), self._compiled.types
        names = _find_discrete_results(self._compiled)
        values = observe_values(self._runner, program, {}, names, UnfusedJob).outputs
        pinned_names = dict(zip(values, edits.generate_unique_names(program, "pinned")))
        program.inputs |= {pinned_names[name]: value for name, value in values.items()}
        for node in program.list_all_nodes():
            node.inputs = [pinned_names.get(name, name) for name in node.inputs]
        limited_nodes = [node for node in program.list_all_nodes() if node.op in DOMAIN_LIMITED_OPERATORS]
        if limited_nodes:
            program = substitute_elements(program, types, dict.fromkeys(limited_nodes, _replace_nan_with_zero))
        return self._create_sampler(program)

    def _create_sampler(self, program: Program, noise_stream: int = 0) -> Sampler:
        narrows_types = self._runner.target.spec.narrows_types
        perturbed = perturb_program(
            program, self._compiled.types, self._extra_perturbations, narrows_types, noise_stream
        )
        return Sampler(self._runner, perturbed)


def apply_bounds(comparison: OutputComparison, bounds: OutputBounds, margin: float, finite_only: bool = False) -> None:
    """Explain the elements of `comparison` whose actual value is consistent with `bounds`."""
    if not bounds.sample_count:
        return
    expected = comparison.expected
    deviation = bounds.compute_deviation(expected)
    comparison.tolerance = np.maximum(comparison.tolerance, margin * deviation)
    if finite_only or expected.dtype.kind != "f" or np.isfinite(comparison.absolute_error).all():
        return
    classes, is_expected_finite = bounds.get_classes(), np.isfinite(expected)
    was_sampled = (classify_non_finite(comparison.actual) & classes) != 0
    # At a pole, rounding decides whether the result is finite at all, and no bound holds.
    is_at_pole = np.where(is_expected_finite, (classes != 0) & (deviation > abs(expected)), bounds.has_finite_sample())
    comparison.explain_elements(was_sampled | (is_at_pole & np.isinf(comparison.absolute_error)))


def _is_undersampled(comparison: OutputComparison, bounds: OutputBounds, run_count: int) -> bool:
    """Return whether some runs gave no finite value for a mismatched element that is finite on both sides."""
    if bounds.sample_count < run_count / 2:
        return True
    was_nan = (bounds.get_classes() & NAN_CLASS) != 0
    return bool((was_nan & comparison.mismatch_mask & np.isfinite(comparison.absolute_error)).any())


def _find_discrete_results(compiled: CompiledProgram) -> list[str]:
    """Return the computed values of the top-level graph that may determine a shape, an index or the control flow."""
    program, types = compiled.program, compiled.types
    names = set(edits.get_shape_operands(program))
    for node in program.list_all_nodes():
        if node.op in ("Compress", "Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"):
            names.add(node.inputs[1])
        elif node.op in INTEGER_ROUNDING_OPERATORS:
            names.add(node.inputs[0])
        elif node.op in DATA_DEPENDENT_SHAPE_OPERATORS:
            names.update(node.outputs)
        elif node.op in ("If", "Loop"):
            names.update(node.inputs[:2])
    results = [name for node in program.nodes for name in node.outputs if name in names]
    return [name for name in results if name in types and dtypes.is_native(types[name].dtype)]


def _replace_nan_with_zero(builder: SubstitutionBuilder, node: Node) -> None:
    for index in builder.find_float_indices(node.outputs):
        builder.replace_output(node, index, builder.select_nan, lambda _: builder.add_double(0))


def _sample_bounds(
    sampler: Sampler, comparisons: Sequence[OutputComparison], run_count: int, margin: float
) -> Sampling:
    shapes = {comparison.label: comparison.expected.shape for comparison in comparisons}
    return sampler.sample_bounds(shapes, run_count, _compute_stop_thresholds(comparisons, margin))


def _compute_stop_thresholds(comparisons: Sequence[OutputComparison], margin: float) -> dict[str, list[Array]] | None:
    """Return, for each mismatched element, the values that a perturbed run must pass to explain the mismatch."""
    if any(comparison.expected.dtype.kind == "O" for comparison in comparisons):
        return None
    thresholds = {}
    for comparison in comparisons:
        indices = np.flatnonzero(comparison.mismatch_mask)
        required_deviation = comparison.absolute_error.flat[indices] * (STOP_THRESHOLD_FACTOR / margin)
        expected = comparison.expected.flat[indices].astype(float)
        thresholds[comparison.label] = [indices, expected - required_deviation, expected + required_deviation]
    return thresholds
