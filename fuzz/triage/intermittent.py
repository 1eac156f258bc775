"""The measurements for a failure that occurs in some runs only, or with another result in each run."""

import math
import time
from dataclasses import replace

from ..oracle.evaluator import Evaluator
from ..oracle.properties.registry import get_reproducing_properties
from ..oracle.properties.repeatability import is_same_result
from ..oracle.verdict import Equivalent, Failed, Recurrence, Verdict
from ..programs.build import CompiledProgram
from ..programs.random_operators import has_random_operator
from ..records.reasons import Symptom
from ..targets.repetition import RepetitionPlan

# A failure in every second run is mistaken for a repeatable one with a probability of 2 to the power of minus this.
REPEATABILITY_RUN_COUNT = 8
# Fewer runs are made if they would take longer.
REPEATABILITY_SECONDS = 1.0
# A reduction step is run until this many failures are expected, so it misses a failure with a probability of 1%.
EXPECTED_FAILURES_PER_STEP = 4.6
# Most reduction steps pass, and each of those takes all of its runs.
MAX_SECONDS_PER_STEP = 2.0
# Reducing a rare failure could take many minutes. It ends after this time, or that of this many runs of a slow model.
REDUCTION_SECONDS = 20.0
MIN_REDUCTION_RUN_COUNT = 100
# These are not decided by the result of one fused run, or take a whole timeout to repeat.
UNREPEATED_SYMPTOMS = (Symptom.RANDOMNESS_LOST, Symptom.REFERENCE_MISMATCH, Symptom.RELOAD_ERROR, Symptom.HANG)


def is_repeatable(evaluator: Evaluator, compiled: CompiledProgram, failure: Failed) -> bool:
    """Return whether a few more runs all give the result of the failing run."""
    evidence = failure.evidence
    if failure.symptom == Symptom.NONDETERMINISTIC:
        return False
    if not evidence or failure.symptom in UNREPEATED_SYMPTOMS or has_random_operator(compiled.program):
        return True
    if evaluator.target.spec.is_user_pass:
        # State between calls shows as a first call that differs from the later ones.
        evaluator.runner.executor.restart()
    run_count = min(REPEATABILITY_RUN_COUNT, math.ceil(REPEATABILITY_SECONDS / (evidence.seconds or math.inf)) or 3)
    jobs = [evaluator.create_fused_job(compiled, traced_passes=None)] * run_count
    results = evaluator.set_result_reuse(False).runner.run_jobs(jobs)
    return all(is_same_result(evidence, result) and not result.is_intermittent for result in results)


def has_outside_cause(evaluator: Evaluator, compiled: CompiledProgram, failure: Failed) -> bool:
    """Return whether a failure that does not recur says nothing about the fused side."""
    evidence = failure.evidence
    if not evidence or evidence.is_provisional:
        return bool(evidence)
    # If the fused side gives the same result and now passes, the unfused side is what varies.
    return is_same_result(evidence, evaluator.run_fused(compiled))


def measure_recurrence(evaluator: Evaluator, compiled: CompiledProgram, failure: Failed) -> Failed:
    """Return a nondeterministic failure with its run counts. It has the evidence of `failure` if no run fails."""
    known_models = failure.recurrence.preceding_models if failure.recurrence else ()
    verdict = _repeat_program(evaluator, compiled, known_models)
    if not isinstance(verdict, Failed):
        run_count = verdict.run_count if isinstance(verdict, Equivalent) else 0
        after_models = _find_preceding_models(evaluator, compiled, failure)
        verdict = after_models or failure.to_nondeterministic(Recurrence(0, run_count))
    verdict = _attach_optimized_model(evaluator, compiled, verdict)
    return replace(verdict, fired_passes=failure.fired_passes or verdict.fired_passes)


def create_step_evaluator(evaluator: Evaluator, recurrence: Recurrence) -> Evaluator:
    """Return an evaluator that repeats a program only as often as a failure with the rate `recurrence` needs."""
    run_count = math.ceil(EXPECTED_FAILURES_PER_STEP * recurrence.run_count / recurrence.failure_count)
    plan = RepetitionPlan(
        max_run_count=1 if recurrence.preceding_models else min(run_count, RepetitionPlan.max_run_count),
        max_failure_count=1,
        max_seconds=MAX_SECONDS_PER_STEP,
        # A measurement spans two processes, so one failure for each suggests that only a first call fails.
        restarts_process=recurrence.failure_count <= 2 < recurrence.run_count,
        preceding_models=recurrence.preceding_models,
    )
    return evaluator.replace_options(repetition_plan=plan)


def limit_reduction_time(evaluator: Evaluator, failure: Failed) -> Evaluator:
    run_seconds = failure.evidence.seconds if failure.evidence else 0.0
    deadline = time.time() + max(REDUCTION_SECONDS, MIN_REDUCTION_RUN_COUNT * run_seconds)
    limits = replace(evaluator.runner.limits, deadline=min(deadline, evaluator.runner.limits.deadline))
    return replace(evaluator, runner=replace(evaluator.runner, limits=limits))


def _repeat_program(evaluator: Evaluator, compiled: CompiledProgram, preceding_models: tuple[bytes, ...]) -> Verdict:
    evaluator = evaluator.replace_options(repetition_plan=RepetitionPlan(preceding_models=preceding_models))
    return evaluator.evaluate_program(compiled, get_reproducing_properties(Symptom.NONDETERMINISTIC))


def _find_preceding_models(evaluator: Evaluator, compiled: CompiledProgram, failure: Failed) -> Failed | None:
    """Return the failure after as few as possible of the models that preceded it, or None if those do not cause it."""

    def get_failure(models: tuple[bytes, ...]) -> Failed | None:
        verdict = _repeat_program(evaluator, compiled, models)
        return verdict if isinstance(verdict, Failed) else None

    models = tuple(failure.evidence.preceding_models) if failure.evidence else ()
    result = get_failure(models) if models else None
    while result and len(models) > 1:
        halves = models[len(models) // 2 :], models[: len(models) // 2]
        smaller = next(filter(None, map(get_failure, halves)), None)
        if not (smaller and smaller.recurrence):
            break
        result, models = smaller, smaller.recurrence.preceding_models
    return result


def _attach_optimized_model(evaluator: Evaluator, compiled: CompiledProgram, failure: Failed) -> Failed:
    """onnxruntime saves its optimized model only on request, so that takes another session."""
    evidence = failure.evidence
    if not (evidence and evidence.outputs and evaluator.target.spec.is_baseline_runtime):
        return failure
    result = evaluator.runner.run_job(replace(evaluator.create_fused_job(compiled), return_optimized_model=True))
    return failure.attach_evidence(replace(evidence, optimized_model=result.optimized_model))
