"""Finds each bug of a program that has several, so that a known bug does not hide a new one."""

from collections.abc import Iterator
from functools import partial

from ..oracle.evaluator import Evaluator
from ..oracle.verdict import Failed
from ..programs.build import CompiledProgram
from ..programs.errors import NotApplicableError
from ..programs.program import Program
from ..targets.executor import DeadlineExceededError
from .conditions import keep_program
from .experiments import EditEffect, measure_effect, normalize_features
from .matching import FailureMatcher
from .pipeline import TriageOptions, TriageResult, triage_failure
from .predicate import FailurePredicate
from .reducer.nodes import cut_nodes
from .reduction_state import ReductionState
from .signature import Signature
from .stale_annotations import STALE_ANNOTATION_IDENTITY


def triage_all_failures(
    evaluator: Evaluator, compiled: CompiledProgram, failure: Failed, options: TriageOptions | None = None
) -> Iterator[TriageResult]:
    """Triage `failure`, remove its bug from the program, and repeat while the rest of the program fails.

    This ends, because each step either removes nodes or removes the conditions of a signature for the first time.
    """
    signatures: list[Signature] = []
    while result := triage_failure(evaluator, compiled, failure, options):
        yield result
        if not result.signature or _is_intermittent(result.failure):
            return
        is_repeated = any(signature.covers(result.signature) for signature in signatures)
        signatures.append(result.signature)
        state = ReductionState(compiled, FailurePredicate(evaluator, failure, result.original_culprit))
        try:
            remainder = _find_remaining_failure(state, result, try_conditions=not is_repeated)
        except DeadlineExceededError:
            # The rest of the program is untested, so the failure is not attributed to this bug alone.
            yield TriageResult(compiled, failure, result.original_culprit)
            return
        if not remainder:
            return
        compiled, failure = remainder


def _is_intermittent(failure: Failed) -> bool:
    """The rest of the program is evaluated once, which shows only a failure that occurs in every run."""
    return failure.recurrence is not None and failure.recurrence.failure_count < failure.recurrence.run_count


def _find_remaining_failure(
    state: ReductionState, result: TriageResult, *, try_conditions: bool
) -> tuple[CompiledProgram, Failed] | None:
    """Remove the bug through its conditions, which reaches every node that has it, or else cut its nodes out."""
    conditions = result.signature.conditions if result.signature else ()
    matcher = FailureMatcher(state.evaluator, state.compiled, state.failure)
    # Unlike `_remove_conditions`, this also tries other axes and constants.
    if any(matcher.has_conditions(state.culprit, [condition]) for condition in conditions if condition.is_specific):
        return None
    corrected = _remove_conditions(state, result.signature) if try_conditions and result.signature else None
    if corrected and measure_effect(state, corrected) == EditEffect.ELIMINATED:
        return None
    for candidate in (corrected, state.apply_edit(partial(_cut_reduced_nodes, state, result))):
        verdict = state.predicate.create_program_evaluator(candidate).evaluate() if candidate else None
        if candidate and isinstance(verdict, Failed):
            return candidate, verdict
    return None


def _remove_conditions(state: ReductionState, signature: Signature) -> CompiledProgram | None:
    identities = {condition.identity for condition in signature.conditions if condition.is_specific}
    if STALE_ANNOTATION_IDENTITY in identities:
        return state.apply_edit(keep_program)
    corrected = normalize_features(state, lambda feature: feature.is_simplification and feature.identity in identities)
    return None if corrected is state.compiled else corrected


def _cut_reduced_nodes(state: ReductionState, result: TriageResult, program: Program) -> None:
    """Remove the top-level nodes that reduction kept, or that contain one."""
    kept_names = (result.first_reduced or result.compiled).program.get_producers().keys()
    indices = [
        node_index
        for node_index, node in enumerate(program.nodes)
        if not kept_names.isdisjoint(node.outputs)
        or any(not kept_names.isdisjoint(subgraph.get_producers()) for subgraph in node.get_subgraphs())
    ]
    if not indices:
        raise NotApplicableError
    cut_nodes(state, indices, program)
