"""Compares the outputs behind random operators, on a copy of the program that gives both sides equal samples."""

from collections.abc import Callable
from dataclasses import replace

from ...programs.errors import RejectionError
from ...programs.random_operators import find_random_nodes
from ...records.reasons import RejectionReason
from ..bounds import Sampler
from ..envelope import FULL_RUN_COUNT, QUICK_RUN_COUNT
from ..verdict import Equivalent, Failed, Rejected, Verdict
from .experiments import select_dependent_labels
from .rule import Discrepancy


def remove_random_outputs(discrepancy: Discrepancy) -> Discrepancy:
    """Return `discrepancy` without the values and shapes that depend on a random operator."""
    random_nodes = find_random_nodes(discrepancy.context.inlined_program.program)
    if not random_nodes:
        return discrepancy
    labels = select_dependent_labels(discrepancy, [name for node in random_nodes for name in node.outputs])
    return replace(
        discrepancy,
        comparisons=[comparison for comparison in discrepancy.comparisons if comparison.label not in labels],
        reshaped_labels=[
            label
            for label in discrepancy.reshaped_labels
            if label not in labels or not _has_random_shape(discrepancy, label)
        ],
    )


def compare_with_fixed_samples(
    discrepancy: Discrepancy, deterministic: Discrepancy, create_failure: Callable[[Discrepancy], Failed]
) -> Verdict:
    """Return the verdict for the outputs of `discrepancy` that are not in `deterministic`."""
    context = discrepancy.context
    verdict = context.evaluate_variant(context.fixed_samples.compiled, context.options, discrepancy.disabled_passes)
    if isinstance(verdict, Rejected):
        raise RejectionError(RejectionReason.FAILS_WHEN_PERTURBED, verdict.detail)
    if isinstance(verdict, Failed):
        return replace(verdict, has_fixed_samples=True)
    if not isinstance(verdict, Equivalent) or context.target.spec.is_independent_runtime:
        return verdict
    # Fixed samples do not test a rewrite of a random operator itself. On one runtime, equal seeds do.
    # That test has no envelope, so it cannot allow for a lower precision.
    random_nodes = find_random_nodes(context.inlined_program.program)
    if context.target.precision or any("seed" not in node.attrs for node in random_nodes):
        return verdict
    changed = replace(
        discrepancy,
        comparisons=[
            comparison
            for comparison in discrepancy.comparisons
            if comparison.label not in deterministic.labels and comparison.is_significant(context.target)
        ],
        reshaped_labels=[label for label in discrepancy.reshaped_labels if label not in deterministic.labels],
    )
    return create_failure(changed) if changed.labels else verdict


def _has_random_shape(discrepancy: Discrepancy, label: str) -> bool:
    sampler = Sampler(discrepancy.context.runner, discrepancy.context.inlined_program.program)
    shapes = {label: discrepancy.expected_shapes[label]}
    return discrepancy.has_expected_rank(label) and any(
        sampler.sample_bounds(shapes, run_count).bounds[label].has_variable_shape
        for run_count in (QUICK_RUN_COUNT, FULL_RUN_COUNT)
    )
