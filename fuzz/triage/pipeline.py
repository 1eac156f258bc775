"""Runs the stages of triage in order: bisect, reduce, find the root cause, find the conditions, confirm."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..oracle.evaluator import Evaluator
from ..oracle.properties.registry import get_reproducing_properties
from ..oracle.verdict import Failed, Verdict, is_acceptable
from ..programs.build import CompiledProgram
from ..records.reasons import Symptom
from ..targets.executor import DeadlineExceededError
from .bisection import bisect_passes
from .conditions import find_conditions, keep_program
from .experiments import fails_after_edit
from .intermittent import (
    create_step_evaluator,
    has_outside_cause,
    is_repeatable,
    limit_reduction_time,
    measure_recurrence,
)
from .matching import FailureMatcher
from .pass_isolation import correct_culprit
from .predicate import Constraint, FailurePredicate, is_same_failure
from .reducer.driver import reduce_coarsely, reduce_program
from .reducer.names import improve_readability
from .reduction_state import ProgressCallback, ReductionState, recompile_program
from .root_cause import bypass_enabling_pass, move_toward_root_cause
from .signature import Signature, create_profile

# The envelope size during reduction. It is nearly always enough to keep a wrong value from being reduced to a
# rounding tie. If it is not, the reduction is repeated with the full envelope.
REDUCTION_ENVELOPE_RUN_COUNT = 12


@dataclass(frozen=True)
class TriageResult:
    compiled: CompiledProgram
    failure: Failed
    culprit: list[str] = field(default_factory=list)
    # None unless reduction finished, or the failure is intermittent.
    signature: Signature | None = None
    # The passes whose disabling eliminates the failure of the unreduced program.
    original_culprit: list[str] = field(default_factory=list)
    # The reduced program before the root cause analysis and renaming, so it has the names of the unreduced one.
    first_reduced: CompiledProgram | None = None
    # Reduction did not finish, so `signature` has neither operators nor conditions.
    has_coarse_signature: bool = False

    @property
    def is_reduced(self) -> bool:
        return self.signature is not None and not self.has_coarse_signature


@dataclass(frozen=True)
class TriageOptions:
    # Runs before the reducer, and may move the state to a better starting program.
    prepare: Callable[[ReductionState], object] | None = None
    on_progress: ProgressCallback | None = None
    # Allows the symptom and the culprit to be replaced by those of the failure that they result from.
    find_root_cause: bool = False
    # Every step of the reduction must satisfy it.
    constraint: Constraint | None = None


def triage_failure(
    evaluator: Evaluator, compiled: CompiledProgram, failure: Failed, options: TriageOptions | None = None
) -> TriageResult | None:
    """Return None if `failure` has an outside cause. At the deadline, return what has been determined so far."""
    options, log_index = options or TriageOptions(), evaluator.runner.crash_log.end_index
    with contextlib.suppress(DeadlineExceededError):
        if is_repeatable(evaluator, compiled, failure):
            if result := _run_stages(evaluator, compiled, failure, options):
                return result
            if has_outside_cause(evaluator, compiled, failure):
                if not (rerun_failure := evaluator.find_rerun_failure(log_index, compiled)):
                    return None
                failure = rerun_failure
        failure = failure.to_nondeterministic(failure.recurrence)
        return _triage_intermittent_failure(evaluator, compiled, failure, options)
    return TriageResult(compiled, failure)


def _triage_intermittent_failure(
    evaluator: Evaluator, compiled: CompiledProgram, failure: Failed, options: TriageOptions
) -> TriageResult:
    """Run the stages with each evaluation repeated. A failure that never recurs is returned as it was seen."""
    failure = measure_recurrence(evaluator, compiled, failure)
    if not (failure.recurrence and failure.recurrence.failure_count):
        return TriageResult(compiled, failure)
    step_evaluator = limit_reduction_time(create_step_evaluator(evaluator, failure.recurrence), failure)
    result = _run_stages(step_evaluator, compiled, failure, replace(options, find_root_cause=False))
    result = result or TriageResult(compiled, failure)
    if result.compiled is not compiled:
        with contextlib.suppress(DeadlineExceededError):
            measured = measure_recurrence(evaluator, result.compiled, result.failure)
            result = replace(result, failure=measured)
    return result if result.signature else _add_coarse_signature(evaluator, result)


def _add_coarse_signature(evaluator: Evaluator, result: TriageResult) -> TriageResult:
    """Let the culprit's later intermittent failures count as hits, since each would exhaust the time limit again."""
    spec, passes = evaluator.target.spec, evaluator.enabled_passes
    culprit = result.culprit or (passes if spec.is_user_pass and len(passes) == 1 else [])
    if not culprit:
        return result
    profile = replace(create_profile(result.compiled, result.failure), operators=frozenset(), parameters=frozenset())
    signature = Signature(profile, tuple(culprit), tuple(spec.normalize_pass_names(culprit)))
    return replace(result, culprit=culprit, signature=signature, has_coarse_signature=True)


def _run_stages(
    evaluator: Evaluator, compiled: CompiledProgram, failure: Failed, options: TriageOptions
) -> TriageResult | None:
    """Return None if `failure` does not recur."""
    fast_evaluator = evaluator.replace_options(envelope_run_count=REDUCTION_ENVELOPE_RUN_COUNT)
    evaluate = FailurePredicate(evaluator, failure).create_program_evaluator(compiled).evaluate
    fast_predicate, unreduced = FailurePredicate(fast_evaluator, failure), TriageResult(compiled, failure)
    with contextlib.suppress(DeadlineExceededError):
        start, culprit = _bisect_large_model(compiled, fast_predicate, evaluate, options)
        if not culprit:
            evaluate_fast = fast_predicate.create_program_evaluator(compiled).evaluate
            verdict = evaluate_fast(())
            if not isinstance(verdict, Failed):
                return None
            unreduced = TriageResult(compiled, verdict)
            fired_passes = failure.fired_passes or evaluator.trace_passes(compiled, verdict)
            culprit = bisect_passes(evaluate_fast, verdict, evaluator.enabled_passes, fired_passes)
            # Under the smaller envelope, a rounding tie can remain with every pass disabled.
            culprit = culprit or bisect_passes(evaluate, verdict, evaluator.enabled_passes, fired_passes)
        unreduced = replace(unreduced, culprit=culprit, original_culprit=culprit)
        # A failure that needs no pass must not be reduced to the bug of a pass that has the same error.
        passes = evaluator.enabled_passes
        needs_no_pass = not culprit and passes and is_same_failure(unreduced.failure, evaluate(passes))
        unneeded_passes = passes if needs_no_pass else []
        caching_evaluator = fast_evaluator.set_result_reuse(failure.symptom != Symptom.NONDETERMINISTIC)
        for reduction_evaluator in (caching_evaluator, evaluator):
            predicate = FailurePredicate(
                reduction_evaluator, unreduced.failure, culprit, unneeded_passes, options.constraint
            )
            if result := _reduce_and_confirm(evaluator, ReductionState(start, predicate, options.on_progress), options):
                return result
        return unreduced if _confirm_failure(evaluator, compiled, unreduced.failure) else None
    return unreduced


def recompute_signature(
    evaluator: Evaluator, compiled: CompiledProgram, failure: Failed, stored_culprit: Sequence[str], *, is_reduced: bool
) -> Signature | None:
    """Return the signature of a stored reproducer, or None if its `failure` does not recur."""
    if not is_reduced:
        result = triage_failure(evaluator, compiled, failure, TriageOptions(recompile_program, find_root_cause=True))
        return result.signature if result else None
    if failure.recurrence:
        evaluator = create_step_evaluator(evaluator, failure.recurrence)
    predicate = FailurePredicate(evaluator.replace_options(envelope_run_count=REDUCTION_ENVELOPE_RUN_COUNT), failure)
    evaluate = predicate.create_program_evaluator(compiled).evaluate
    if not is_same_failure(failure, evaluate(())):
        return None
    culprit = bisect_passes(evaluate, failure, evaluator.enabled_passes, stored_culprit)
    state = ReductionState(compiled, replace(predicate, culprit=culprit))
    recompile_program(state)
    correct_culprit(state)
    return compute_signature(state)


def compute_signature(state: ReductionState) -> Signature:
    """Return the signature of the current program of `state`, which should be reduced."""
    conditions = find_conditions(state)
    rewrite = FailureMatcher(state.evaluator, state.compiled, state.failure).get_rewrite(state.culprit, conditions)
    evaluator, culprit = state.evaluator, state.culprit
    fired_passes = evaluator.select_fired_passes(state.compiled, state.failure, culprit) if len(culprit) > 1 else []
    passes = evaluator.target.spec.normalize_pass_names(fired_passes or culprit)
    profile = create_profile(state.compiled, state.failure)
    return Signature(profile, tuple(culprit), tuple(passes), rewrite, tuple(conditions))


def _bisect_large_model(
    compiled: CompiledProgram,
    predicate: FailurePredicate,
    evaluate: Callable[[Sequence[str]], Verdict],
    options: TriageOptions,
) -> tuple[CompiledProgram, list[str]]:
    """Bisect on a failing part of a model that is stored on disk, because each step would load all of its weights.

    Return that part and its culprit if the culprit also holds for the whole model, and otherwise `compiled` and [].
    """
    if not isinstance(compiled.serialized_model, Path):
        return compiled, []
    state = ReductionState(compiled, predicate, options.on_progress)
    if options.prepare:
        options.prepare(state)
    reduce_coarsely(state)
    evaluate_part = predicate.create_program_evaluator(state.compiled).evaluate
    culprit = bisect_passes(evaluate_part, predicate.failure, predicate.evaluator.enabled_passes)
    return (state.compiled, culprit) if culprit and is_acceptable(evaluate(culprit)) else (compiled, [])


def _reduce_and_confirm(evaluator: Evaluator, state: ReductionState, options: TriageOptions) -> TriageResult | None:
    """Return None if the reduced program does not fail under `evaluator` in a new process."""
    original_culprit = state.culprit
    try:
        if options.prepare:
            options.prepare(state)
        first_reduced = _reduce_and_refine(state, options.find_root_cause)
        signature = compute_signature(state)
    except DeadlineExceededError:
        return TriageResult(state.compiled, state.failure, state.culprit, original_culprit=original_culprit)
    try:
        failure = _confirm_failure(evaluator, state.compiled, state.failure)
    except DeadlineExceededError:
        failure = state.failure
    if not failure:
        return None
    return TriageResult(state.compiled, failure, state.culprit, signature, original_culprit, first_reduced)


def _reduce_and_refine(state: ReductionState, find_root_cause: bool) -> CompiledProgram:
    """Return the result of the first reduction."""
    # Every step serializes the program again. No step can keep a failure that this alone eliminates.
    if not fails_after_edit(state, keep_program):
        return state.compiled
    reduce_program(state)
    first_reduced = state.compiled
    _refine_culprit(state, find_root_cause)
    correct_culprit(state)
    improve_readability(state)
    return first_reduced


def _confirm_failure(evaluator: Evaluator, compiled: CompiledProgram, failure: Failed) -> Failed | None:
    """Evaluate as a user will: in a new process, with onnxruntime's default memory arena."""
    evaluator.runner.executor.restart()
    properties = get_reproducing_properties(failure.symptom)
    verdict = evaluator.replace_options(use_memory_arena=True).evaluate_program(compiled, properties)
    return verdict if isinstance(verdict, Failed) and is_same_failure(failure, verdict) else None


def _refine_culprit(state: ReductionState, find_root_cause: bool) -> None:
    """Bisect and reduce again until the culprit repeats. A reduced program may no longer need a cleanup pass."""
    take_step = move_toward_root_cause if find_root_cause else bypass_enabling_pass
    previous_culprits: list[list[str]] = []
    bisected = None
    while state.culprit not in previous_culprits:
        if previous_culprits:
            reduce_program(state)
        while take_step(state):
            reduce_program(state)
        previous_culprits.append(state.culprit)
        if state.culprit and state.compiled is not bisected:
            bisected = state.compiled
            culprit = state.predicate.find_culprit(state.compiled, state.failure, state.culprit)
            if culprit and culprit != state.culprit:
                state.predicate = replace(state.predicate, culprit=culprit)
