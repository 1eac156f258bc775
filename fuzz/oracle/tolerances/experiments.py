"""The two experiments that rules share: vary a cause to find what depends on it, and remove it to confirm it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from ...programs import edits
from ...programs.build import CompiledProgram, compile_program
from ...programs.program import Array, Node, Program
from ..bounds import OutputBounds, Sampler, Sampling
from ..comparison import OutputComparison, are_outputs_identical, get_finite_magnitude
from ..envelope import FULL_RUN_COUNT
from ..perturbation.substitution import Replacement, Substitution, SubstitutionBuilder, substitute_elements
from ..verdict import is_acceptable
from .rule import Discrepancy, Explanation

# The inserted Casts change which float16 roundings onnxruntime skips, so a smaller constant change shows no dependence.
MIN_RELATIVE_CHANGE = 2.0**-6

ElementFinder = Callable[[OutputComparison, OutputBounds], Array]


def sample_substitutions(discrepancy: Discrepancy, substitutions: Mapping[Node, Substitution]) -> Sampling:
    """Run the program repeatedly, without rounding noise. The keys are nodes of `context.inlined_program`."""
    context, compiled = discrepancy.context, discrepancy.context.inlined_program
    sampler = Sampler(context.runner, substitute_elements(compiled.program, compiled.types, substitutions))
    return sampler.sample_bounds(discrepancy.expected_shapes, FULL_RUN_COUNT)


def find_changed_elements(comparison: OutputComparison, bounds: OutputBounds) -> Array:
    """Return the elements that varied between the runs, or that left their expected value."""
    expected, (lower, upper) = comparison.expected, bounds.get_extremes()
    threshold = np.maximum(comparison.tolerance, MIN_RELATIVE_CHANGE * get_finite_magnitude(expected))
    has_moved = np.asarray(lower < upper, bool) | (bounds.compute_deviation(expected) > threshold)
    if expected.dtype.kind != "f":
        return np.asarray(has_moved)
    return np.asarray(has_moved | np.where(np.isfinite(expected), bounds.get_classes() != 0, lower <= upper))


def find_dependent_elements(
    discrepancy: Discrepancy,
    substitutions: Mapping[Node, Substitution],
    find_elements: ElementFinder = find_changed_elements,
) -> Explanation:
    """Return the elements and shapes that `substitutions` change."""
    if not substitutions:
        return {}
    sampling = sample_substitutions(discrepancy, substitutions)
    if sampling.error_message:
        # A substituted value is an index or a size, so only the graph can tell what depends on it.
        results = [name for node in substitutions for name in node.outputs]
        return dict.fromkeys(select_dependent_labels(discrepancy, results), True)
    explanation: dict[str, Array | bool] = {
        label: True
        for label, bounds in sampling.bounds.items()
        if bounds.has_variable_shape and discrepancy.has_expected_rank(label)
    }
    for comparison in discrepancy.comparisons:
        if (bounds := sampling.bounds[comparison.label]).sample_count:
            explanation[comparison.label] = find_elements(comparison, bounds)
    return explanation


def replace_values(
    builder: SubstitutionBuilder,
    node: Node,
    names: set[str],
    select: Callable[[str, str], str],
    replacement: Replacement | None = None,
) -> None:
    """Replace elements of those operands and results that are in `names`. `select` takes the name first."""
    for node_names, replace_value in ((node.inputs, builder.replace_input), (node.outputs, builder.replace_output)):
        for index, name in enumerate(node_names):
            if name in names:
                replace_value(node, index, partial(select, name), replacement)


def find_adjacent_nodes(discrepancy: Discrepancy, names: set[str]) -> list[Node]:
    """Return the nodes that produce or consume one of `names`."""
    nodes = discrepancy.context.inlined_program.program.list_all_nodes()
    return [node for node in nodes if not names.isdisjoint([*node.inputs, *node.outputs])]


def select_dependent_labels(discrepancy: Discrepancy, names: Iterable[str]) -> list[str]:
    """Return the unexplained outputs that the graph computes from `names`, which may be values of subgraphs."""
    program = discrepancy.context.inlined_program.program
    indices = find_dependent_outputs(program, names)
    return [label for label in discrepancy.labels if label.partition(".")[0] in indices]


def find_dependent_outputs(program: Program, names: Iterable[str]) -> set[str]:
    """Return the indices, as in labels, of the outputs that depend on `names`."""
    sources = set(names) - {""}
    for node in program.nodes:
        if any(not sources.isdisjoint(graph.get_producers()) for graph in node.get_subgraphs()):
            sources.update(node.outputs)
    dependent_values = edits.get_dependent_values(program, sources)
    return {str(index) for index, name in enumerate(program.outputs) if name in dependent_values}


def explains_anything(discrepancy: Discrepancy, explanation: Explanation) -> bool:
    return any(label in explanation for label in discrepancy.reshaped_labels) or any(
        (comparison.mismatch_mask & explanation.get(comparison.label, False)).any()
        for comparison in discrepancy.comparisons
    )


def edit_tensors(discrepancy: Discrepancy, edit_tensor: Callable[[str, Array], Array]) -> CompiledProgram | None:
    """Return the program with `edit_tensor` applied to its inputs and constants, or None if that changes nothing."""
    program, has_changed = discrepancy.context.compiled.program.copy(), False
    shape_operands = edits.get_shape_operands(program)
    for name, value in (program.get_constants() | program.inputs).items():
        if name not in shape_operands and value.dtype.kind in "fiu":
            edited = np.asarray(edit_tensor(name, value), value.dtype)
            if not np.array_equal(edited, value, equal_nan=True):
                edits.set_tensor_value(program, name, edited)
                has_changed = True
    return compile_program(program, strict=False) if has_changed else None


def passes_without_cause(
    discrepancy: Discrepancy, cause: str, variant: CompiledProgram, session_config: Mapping[str, str] | None = None
) -> bool:
    """Return whether the two sides agree on `variant`, a copy of the program from which `cause` was removed."""
    context, disabled_passes = discrepancy.context, discrepancy.disabled_passes
    if discrepancy.is_reference:
        return True
    if cause in context.options.removed_causes:
        return False
    # A second call of the target says nothing about the failing run, unless it repeats that run's result.
    rerun = context.rerun_fused(disabled_passes)
    if not are_outputs_identical(discrepancy.actual.outputs, rerun.outputs):
        return False
    options = replace(
        context.options,
        strict=False,
        removed_causes=context.options.removed_causes | {cause},
        extra_session_config=session_config or context.options.extra_session_config,
    )
    verdict = context.evaluate_variant(variant, options, disabled_passes)
    # A variant that the target no longer rewrites would pass whatever the cause is.
    return is_acceptable(verdict) and (verdict.model_changed or not rerun.model_changed)
