"""Every run of the fused side is correct, regardless of memory contents, timing and earlier calls."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from ...records.reasons import Symptom
from ...targets.jobs import ExecutionResult, FusedJob
from ...targets.repetition import RepetitionPlan
from ...targets.standalone.protocol import INTERNAL_ERROR
from ..comparison import are_outputs_identical
from ..context import EvaluationContext
from ..execution import JobRunner
from ..verdict import Equivalent, Failed, Recurrence, Verdict
from .property import Property, check_properties

# `check` repeats a run that passed. This finds a failure in one run of 20 with a probability of 99%.
SCREENING_PLAN = RepetitionPlan(max_run_count=100, max_failure_count=1, max_seconds=1.0, restarts_process=False)
# Batches start at one run and double up to this size, so that an early failure wastes few runs.
MAX_BATCH_SIZE = 32
# Each session runs twice, because a run can corrupt a weight or leave data in the memory arena.
SESSION_RUN_COUNT = 2
# A failure that earlier models cause is repeatable, so a few new processes are enough.
MAX_PROCESS_COUNT = 3


def create_repeatability_property(properties: Sequence[Property], *, is_screening: bool = False) -> Property:
    """Return the property that `properties` hold in each of many runs."""
    check = screen_repeatability if is_screening else check_repeatability
    return Property("repeatability", frozenset({Symptom.NONDETERMINISTIC}), partial(check, properties))


def check_repeatability(
    properties: Sequence[Property], context: EvaluationContext, fused: ExecutionResult, disabled_passes: Sequence[str]
) -> Verdict:
    if context.target.spec.is_user_pass and set(disabled_passes) >= set(context.runner.executor.enabled_passes):
        # No code of the user runs, so there is nothing to repeat.
        return check_properties(context, fused, properties, disabled_passes)
    return _count_failures(properties, context, fused, disabled_passes, context.options.repetition_plan)


def screen_repeatability(
    properties: Sequence[Property], context: EvaluationContext, fused: ExecutionResult, disabled_passes: Sequence[str]
) -> Verdict:
    """`fused` has passed. A user pass is always called again, because state between calls is a common defect."""
    if fused.seconds > SCREENING_PLAN.max_seconds and not context.target.spec.is_user_pass:
        return Equivalent()
    return _count_failures(properties, context, fused, disabled_passes, SCREENING_PLAN, has_passed=True)


def is_same_result(left: ExecutionResult, right: ExecutionResult) -> bool:
    """Return whether the properties have the same evidence in both results."""
    left_errors, right_errors = (
        (result.error, result.interface_change, result.output_shape_change, result.output_names, result.checker_error)
        for result in (left, right)
    )
    return left_errors == right_errors and are_outputs_identical(left.outputs, right.outputs)


def _count_failures(
    properties: Sequence[Property],
    context: EvaluationContext,
    fused: ExecutionResult,
    disabled_passes: Sequence[str],
    plan: RepetitionPlan,
    *,
    has_passed: bool = False,
) -> Verdict:
    # The latest failing and passing result, by whether it failed. Most runs repeat one, and evaluation is slow.
    classified: dict[bool, tuple[ExecutionResult, Verdict]] = {False: (fused, Equivalent())} if has_passed else {}

    def find_failure(result: ExecutionResult) -> Failed | None:
        for run in (result, *(replace(result, outputs=outputs) for outputs in result.later_outputs)):
            verdict = next((cached for earlier, cached in classified.values() if is_same_result(earlier, run)), None)
            if not verdict and run.error != INTERNAL_ERROR:
                verdict = check_properties(context, run, properties, disabled_passes)
                classified[isinstance(verdict, Failed)] = run, verdict
            if isinstance(verdict, Failed):
                return verdict.attach_evidence(run)
        return None

    failures: list[Failed] = []
    run_count = 0
    for result in _generate_results(context, fused, disabled_passes, plan):
        run_count += 1
        if failure := find_failure(result):
            failures.append(failure)
        if len(failures) == plan.max_failure_count:
            break
    if not failures:
        return Equivalent(run_count)
    return failures[0].to_nondeterministic(Recurrence(len(failures), run_count, plan.preceding_models))


def _generate_results(
    context: EvaluationContext, fused: ExecutionResult, disabled_passes: Sequence[str], plan: RepetitionPlan
) -> Iterator[ExecutionResult]:
    job = FusedJob(
        context.compiled.serialized_model,
        context.inputs,
        disabled_passes,
        traced_passes=None,
        extra_session_config=context.options.extra_session_config,
        run_count=SESSION_RUN_COUNT,
    )
    # The optimization is repeated too, and not only the run.
    runner = context.runner.set_session_cache(0)
    if plan.preceding_models:
        return _repeat_after_models(runner, job, plan)
    return chain([fused], _repeat_in_one_process(runner, job, plan))


def _repeat_after_models(runner: JobRunner, job: FusedJob, plan: RepetitionPlan) -> Iterator[ExecutionResult]:
    # Without inputs these jobs end in an error after the optimization, which is all that is needed of them.
    preceding_jobs = [replace(job, model=model, inputs={}) for model in plan.preceding_models]
    for _ in range(min(plan.max_run_count, MAX_PROCESS_COUNT)):
        runner.executor.restart()
        yield runner.run_jobs([*preceding_jobs, job])[-1]


def _repeat_in_one_process(runner: JobRunner, job: FusedJob, plan: RepetitionPlan) -> Iterator[ExecutionResult]:
    """Yield the runs after the first."""
    if plan.restarts_process:
        runner.executor.restart()
    run_count, batch_size, start_time = 1, 1, None
    while batch_size > 0:
        # Freed memory holds different data with and without the arena.
        jobs = [replace(job, use_memory_arena=bool(index % 2)) for index in range(run_count, run_count + batch_size)]
        batch_start_time = time.monotonic()
        yield from runner.run_jobs(jobs)
        now = time.monotonic()
        # The first run in a new process can include a slow initialization, so it is not counted.
        is_timed = start_time is not None or not plan.restarts_process
        start_time = start_time or (batch_start_time if is_timed else now)
        seconds_per_run = (now - batch_start_time) / batch_size if is_timed else 0.0
        run_count += batch_size
        batch_size = min(2 * batch_size, MAX_BATCH_SIZE, plan.max_run_count - run_count)
        while batch_size > 0 and now + batch_size * seconds_per_run > start_time + plan.max_seconds:
            batch_size //= 2
