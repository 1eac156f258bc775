"""Executes programs on both sides, and applies the properties to the results."""

import contextlib
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..programs.build import CompiledProgram
from ..programs.errors import RejectionError
from ..records.reasons import RejectionReason, Symptom
from ..targets.executor import DeadlineExceededError, get_executor
from ..targets.jobs import ExecutionLimits, ExecutionResult, FusedJob, TracedPasses
from ..targets.standalone.protocol import INTERNAL_ERROR, UNSUPPORTED
from ..targets.target import Target
from .comparison import Outputs
from .context import EvaluationContext, EvaluationOptions
from .execution import ExecutionRequest, JobRunner, ResultPair, execute_programs
from .properties.property import Property, check_properties
from .properties.registry import ASSERTION_PROPERTIES, DEFAULT_PROPERTIES
from .properties.repeatability import is_same_result
from .runtime_validity import may_read_uninitialized_memory
from .verdict import Failed, Rejected, Verdict, has_symptom

# The time past the deadline for classifying programs that were executed before it.
CLASSIFICATION_GRACE_SECONDS = 0.75
# Batches are sized to take about this long, so that few results of a slow target are unclassified at the deadline.
BATCH_SECONDS = 4.0

# By `ExecutionResult.error` of the unfused side. Any other error is FAILS_UNFUSED.
UNFUSED_ERROR_REASONS: dict[str, RejectionReason] = {
    Symptom.CRASH: RejectionReason.CRASHES_UNFUSED,
    Symptom.HANG: RejectionReason.HANGS_UNFUSED,
    UNSUPPORTED: RejectionReason.UNSUPPORTED,
    INTERNAL_ERROR: RejectionReason.INTERNAL_ERROR,
}


@dataclass(frozen=True)
class EvaluationRequest:
    compiled: CompiledProgram
    properties: Sequence[Property] = DEFAULT_PROPERTIES
    traced_passes: TracedPasses = ()


@dataclass(frozen=True)
class Evaluator:
    runner: JobRunner
    options: EvaluationOptions = field(default_factory=EvaluationOptions)

    @property
    def target(self) -> Target:
        return self.runner.target

    @property
    def enabled_passes(self) -> list[str]:
        return self.runner.executor.enabled_passes

    def replace_options(self, **changes: Any) -> Evaluator:
        return replace(self, options=replace(self.options, **changes))

    def extend_deadline(self, seconds: float) -> Evaluator:
        return replace(self, runner=self.runner.extend_deadline(seconds))

    def set_result_reuse(self, reuses_results: bool) -> Evaluator:
        return replace(self, runner=replace(self.runner, reuses_results=reuses_results))

    def evaluate_program(
        self,
        compiled: CompiledProgram,
        properties: Sequence[Property] = DEFAULT_PROPERTIES,
        *,
        disabled_passes: Sequence[str] = (),
        traced_passes: TracedPasses = (),
    ) -> Verdict:
        return ProgramEvaluator(self, EvaluationRequest(compiled, properties, traced_passes)).evaluate(disabled_passes)

    def evaluate_in_one_round_trip(self, compiled: CompiledProgram) -> Verdict:
        """Evaluate without tracing. This is the fastest way for a single program that is likely to be valid."""
        execution = ExecutionRequest(self.create_fused_job(compiled, traced_passes=None))
        (results,) = execute_programs(self.runner, [execution], single_round_trip=True)
        return self.classify_results(
            self.create_context(compiled, results.unfused.outputs), results, ASSERTION_PROPERTIES
        )

    def evaluate_programs(
        self, requests: Sequence[EvaluationRequest], max_hang_count: float = math.inf, max_valid_count: float = math.inf
    ) -> list[Verdict]:
        """Return one verdict for each request, or for the leading ones if the deadline or a count is reached."""
        verdicts: list[Verdict] = []
        # The first batch is one program, which measures the speed of the target.
        batch_end = 1
        while len(verdicts) < len(requests) and time.time() < self.runner.limits.deadline:
            verdicts += self._evaluate_batch(requests[len(verdicts) : batch_end])
            missing_count = max_valid_count - sum(not isinstance(verdict, Rejected) for verdict in verdicts)
            if missing_count <= 0 or sum(has_symptom(verdict, Symptom.HANG) for verdict in verdicts) >= max_hang_count:
                break
            batch_end = len(verdicts) + int(min(self.runner.executor.estimate_job_count(BATCH_SECONDS), missing_count))
        return verdicts

    def run_fused(self, compiled: CompiledProgram, traced_passes: TracedPasses = None) -> ExecutionResult:
        return self.runner.run_job(self.create_fused_job(compiled, traced_passes=traced_passes))

    def trace_passes(self, compiled: CompiledProgram, verdict: Verdict, traced_passes: Sequence[str] = ()) -> list[str]:
        """Run the fused side again and return the passes that fire, or none if `verdict` is a crash or a hang."""
        if isinstance(verdict, Failed) and (verdict.observed or verdict).symptom.terminates_process:
            return []
        return self.run_fused(compiled, traced_passes).fired_passes

    def select_fired_passes(self, compiled: CompiledProgram, verdict: Verdict, passes: Sequence[str]) -> list[str]:
        """Return those of `passes` that are reported as fired. A built-in pass that raises an error is not."""
        fired_passes = self.trace_passes(compiled, verdict, passes) if passes else []
        return [name for name in passes if name in fired_passes]

    def find_rerun_failure(
        self, log_index: int, compiled: CompiledProgram, disabled_passes: Sequence[str] = ()
    ) -> Failed | None:
        """Return a crash that `runner.crash_log` has from `log_index` on, after `compiled` had run without one."""
        if log_index == self.runner.crash_log.end_index:
            return None
        crash = self.runner.crash_log.find_crash(log_index, self.create_fused_job(compiled, disabled_passes))
        return Failed(Symptom(crash.error), crash.message, evidence=crash).to_nondeterministic() if crash else None

    def create_fused_job(
        self, compiled: CompiledProgram, disabled_passes: Sequence[str] = (), traced_passes: TracedPasses = ()
    ) -> FusedJob:
        return FusedJob(
            compiled.serialized_model,
            self.target.select_inputs(compiled.program),
            disabled_passes,
            traced_passes,
            extra_session_config=self.options.extra_session_config,
            use_memory_arena=self.options.use_memory_arena,
        )

    def create_context(self, compiled: CompiledProgram, unfused_outputs: Outputs) -> EvaluationContext:
        return EvaluationContext(self.runner, self.options, compiled, unfused_outputs, self._evaluate_variant)

    def classify_results(
        self,
        context: EvaluationContext,
        results: ResultPair,
        properties: Sequence[Property] = DEFAULT_PROPERTIES,
        disabled_passes: Sequence[str] = (),
    ) -> Verdict:
        unfused, fused = results.unfused, results.fused
        if unfused.error:
            return Rejected(UNFUSED_ERROR_REASONS.get(unfused.error, RejectionReason.FAILS_UNFUSED), unfused.message)
        if name := _find_unset_tensor(context):
            return Rejected(RejectionReason.FAILS_UNFUSED, f"onnxruntime returned no value for the output {name}")
        if fused.error == INTERNAL_ERROR:
            return Rejected(RejectionReason.INTERNAL_ERROR, fused.message)
        log_index = self.runner.crash_log.end_index
        try:
            with np.errstate(all="ignore"):
                _validate_initialization(context)
                verdict = check_properties(context, fused, properties, disabled_passes)
                crash = self.find_rerun_failure(log_index, context.compiled, disabled_passes)
                if crash and not (fused.error or has_symptom(verdict, Symptom.NONDETERMINISTIC)):
                    context.validate_once()
                    verdict = crash
        except RejectionError as rejection:
            return Rejected(rejection.reason, rejection.detail)
        if isinstance(verdict, Failed) and not verdict.evidence:
            verdict = (verdict.to_nondeterministic() if fused.is_intermittent else verdict).attach_evidence(fused)
        if unfused.node_counts:
            verdict = replace(verdict, node_counts=results.node_counts)
        return _attach_pass_trace(verdict, fused)

    def _evaluate_batch(self, requests: Sequence[EvaluationRequest]) -> list[Verdict]:
        executions = [
            ExecutionRequest(self.create_fused_job(request.compiled, traced_passes=request.traced_passes))
            for request in requests
        ]
        classifier = self.extend_deadline(CLASSIFICATION_GRACE_SECONDS)
        runner = replace(self.runner, limits=replace(self.runner.limits, stop_after_hang=True))
        verdicts: list[Verdict] = []
        with contextlib.suppress(DeadlineExceededError):
            for request, results in zip(requests, execute_programs(runner, executions)):
                context = classifier.create_context(request.compiled, results.unfused.outputs)
                verdicts.append(classifier.classify_results(context, results, request.properties))
        return verdicts

    def _evaluate_variant(
        self, compiled: CompiledProgram, options: EvaluationOptions, disabled_passes: Sequence[str]
    ) -> Verdict:
        return Evaluator(self.runner, options).evaluate_program(compiled, disabled_passes=disabled_passes)


class ProgramEvaluator:
    """Evaluates one program repeatedly with different passes disabled. The unfused side is run and analyzed once."""

    def __init__(
        self, evaluator: Evaluator, request: EvaluationRequest, fused_result: ExecutionResult | None = None
    ) -> None:
        """`fused_result` is the result with no pass disabled, if the caller already has it."""
        self._evaluator, self._request, self._fused_result = evaluator, request, fused_result
        self._unfused_result: ExecutionResult | None = None
        self._context: EvaluationContext | None = None
        # Disabling most passes changes nothing, and applying every tolerance rule to the same outputs again is slow.
        self._first_wrong_value: tuple[ExecutionResult, Verdict] | None = None

    def run_fused(self) -> ExecutionResult:
        """Return the result that `evaluate` will classify."""
        self._fused_result = self._evaluator.run_fused(self._request.compiled, self._request.traced_passes)
        return self._fused_result

    def run_both_sides(self) -> ResultPair:
        """Return the results that `evaluate` will classify."""
        results = self._execute(())
        self._fused_result = results.fused
        return results

    def evaluate(self, disabled_passes: Sequence[str] = ()) -> Verdict:
        evaluator, request, results = self._evaluator, self._request, self._execute(disabled_passes)
        self._context = self._context or evaluator.create_context(request.compiled, results.unfused.outputs)
        if self._first_wrong_value:
            fused, verdict = self._first_wrong_value
            if is_same_result(fused, results.fused):
                return _attach_pass_trace(verdict, results.fused)
        verdict = evaluator.classify_results(self._context, results, request.properties, disabled_passes)
        if not self._first_wrong_value and has_symptom(verdict, Symptom.WRONG_VALUE):
            self._first_wrong_value = results.fused, verdict
        return verdict

    def _execute(self, disabled_passes: Sequence[str]) -> ResultPair:
        execution = ExecutionRequest(
            self._evaluator.create_fused_job(self._request.compiled, disabled_passes, self._request.traced_passes),
            unfused_result=self._unfused_result,
            fused_result=None if disabled_passes else self._fused_result,
        )
        (results,) = execute_programs(self._evaluator.runner, [execution])
        self._unfused_result = results.unfused
        return results


def create_evaluator(
    target: Target, limits: ExecutionLimits | None = None, *, strict: bool = False, thorough: bool = False
) -> Evaluator:
    """Return an evaluator that uses the calling thread's cached executor for `target`."""
    runner = JobRunner(get_executor(target), limits or ExecutionLimits())
    return Evaluator(runner, EvaluationOptions(strict=strict, thorough=thorough))


def _find_unset_tensor(context: EvaluationContext) -> str | None:
    """Return an output of the unfused side that is None, as an empty optional is, although it is a tensor."""
    names, outputs = context.compiled.program.outputs, context.unfused_outputs
    unset_names = (name for index, name in enumerate(names) if f"{index}.none" in outputs)
    return next((name for name in unset_names if name in context.compiled.types), None)


def _validate_initialization(context: EvaluationContext) -> None:
    """Uninitialized memory can be equal on both sides by chance, so a program that may read it is always validated."""
    if context.needs_runtime_validation:
        compiled = context.inlined_program if context.compiled.program.functions else context.compiled
        if may_read_uninitialized_memory(compiled):
            context.validate_once()


def _attach_pass_trace(verdict: Verdict, fused: ExecutionResult) -> Verdict:
    return replace(
        verdict, fired_passes=fused.fired_passes, model_changed=fused.model_changed, pass_coverage=fused.pass_coverage
    )
