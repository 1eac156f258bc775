"""Evaluates a user's model on one sample."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Sequence

from msgspec.structs import replace

from ..baseline import KnownFindingMatcher
from ..oracle.comparison import are_outputs_identical
from ..oracle.context import EvaluationOptions
from ..oracle.evaluator import Evaluator
from ..oracle.execution import JobRunner, ResultPair
from ..oracle.fixed_samples import fix_random_samples
from ..oracle.properties.equivalence import EQUIVALENCE
from ..oracle.properties.property import Property
from ..oracle.properties.randomness import RANDOMNESS
from ..oracle.properties.reference_match import REFERENCE_MATCH
from ..oracle.properties.registry import SINGLE_RUN_PROPERTIES
from ..oracle.properties.repeatability import create_repeatability_property
from ..oracle.properties.serialization import RELOAD
from ..oracle.tolerances.registry import MASKING_REASONS
from ..oracle.verdict import Failed, Rejected, Tolerated, Verdict, is_acceptable
from ..programs.build import CompiledProgram
from ..programs.errors import UsageError
from ..programs.random_operators import has_random_operator
from ..records.reasons import RejectionReason
from ..targets.executor import DeadlineExceededError
from ..targets.jobs import ExecutionResult, FusedJob, Job
from ..targets.spec import PassTracing
from .answers import Answer
from .attribution import describe_cause
from .chaotic_outputs import CHAOTIC_EQUIVALENCE
from .config import CheckConfig, MessageCallback
from .differences import find_significant_difference
from .findings import SEARCH_SECONDS, FailureTriage, TriagedFinding
from .model_failure import ModelFailure
from .model_loader import LoadedModel
from .partitions import has_partitions
from .random_outputs import RandomOutputHistory, run_with_fixed_samples
from .sample_result import (
    DEADLINE_REASON,
    SampleResult,
    create_answer,
    create_unfused_error,
    describe_findings,
    describe_growth,
    describe_verdict,
)
from .samples import Sample

INCOMPLETE_SEARCH_NOTE = (
    f"The search for further bugs ended at its limit of {SEARCH_SECONDS:.0f} s, so there may be others. "
    "With --samples, it has no such limit."
)


@dataclasses.dataclass(frozen=True)
class _SizeRecordingRunner(JobRunner):
    # In bytes, of the files that onnxruntime has saved.
    saved_model_sizes: set[int] = dataclasses.field(default_factory=set, compare=False)

    def run_jobs(self, jobs: Sequence[Job]) -> list[ExecutionResult]:
        results = super().run_jobs(jobs)
        for job, result in zip(jobs, results):
            if isinstance(job, FusedJob) and job.reload_saved_model:
                self.saved_model_sizes.add(result.optimized_model_size)
        return results


class SampleChecker:
    def __init__(
        self, config: CheckConfig, model: LoadedModel, matcher: KnownFindingMatcher, set_stage: MessageCallback
    ) -> None:
        self._config, self._model, self._set_stage = config, model, set_stage
        options = EvaluationOptions(strict=config.strict, thorough=True)
        self._runner = _SizeRecordingRunner(**vars(model.caching_runner))
        self._evaluator = Evaluator(self._runner, options)
        search_deadline = model.start_time + SEARCH_SECONDS if config.sample_count is None else math.inf
        self._triage = FailureTriage(
            Evaluator(model.runner, options), matcher, set_stage, model.overridable_names, search_deadline
        )
        self._random_history = RandomOutputHistory()
        # The duration of a fused job that loads the model.
        self._fused_seconds = 0.0
        self._attributed_reasons: set[str] = set()
        self._is_first_sample = True

    @property
    def has_search_ended(self) -> bool:
        return self._triage.is_search_incomplete

    def check_sample(self, sample: Sample) -> SampleResult:
        self._set_stage(f"comparing both sides on {sample.label}")
        start_time, compiled = time.monotonic(), self._model.bind_sample(sample)
        fused = self._evaluator.run_fused(compiled, self._select_traced_passes(compiled))
        results, self._fused_seconds = ResultPair(sample.unfused_result, fused), max(self._fused_seconds, fused.seconds)
        if sample.unfused_result.error:
            raise create_unfused_error(self._config, self._model, sample, runs_when_optimized=not fused.error)
        node_counts = results.node_counts
        if has_random_operator(compiled.program):
            compiled, results = self._remove_randomness(compiled, results)
        verdict, findings = self._evaluate_results(sample, compiled, results)
        if is_acceptable(verdict):
            self._random_history.record_accepted_results(results)
        answer = describe_verdict(self._create_answer(sample, compiled, results, verdict), verdict)
        log_index = self._evaluator.runner.crash_log.end_index
        # A known bug in one partition does not account for a difference that could not be evaluated.
        if any(not (finding.known and isinstance(verdict, Rejected)) for finding, _ in findings):
            answer = describe_findings(answer, findings)
        elif isinstance(verdict, Tolerated) and verdict.reason not in self._attributed_reasons:
            self._attributed_reasons.add(verdict.reason)
            self._set_stage("searching for the pass that causes the difference")
            cause = describe_cause(self._triage.evaluator, compiled, results, verdict, self._fused_seconds)
            answer = replace(answer, detail="; ".join(filter(None, [answer.detail, cause])))
        notes = self._describe_optimization(fused) if self._is_first_sample and not findings else []
        self._is_first_sample = False
        if failure := self._evaluator.find_rerun_failure(log_index, compiled):
            findings = [*findings, *self._triage.create_findings(compiled, failure)]
            answer = describe_findings(answer, findings)
        # The next sample takes about as long as this one.
        if self._triage.should_stop_search(time.monotonic() - start_time):
            notes.append(INCOMPLETE_SEARCH_NOTE)
        return SampleResult(answer, findings, fused.fired_passes, notes, node_counts)

    def _evaluate_results(
        self, sample: Sample, compiled: CompiledProgram, results: ResultPair
    ) -> tuple[Verdict, list[TriagedFinding]]:
        """At the deadline, raise DeadlineExceededError only if nothing is known to differ."""
        properties = self._select_properties(compiled)
        verdicts: list[Verdict] = []

        def classify_model() -> Verdict:
            if not verdicts:
                context = self._evaluator.create_context(compiled, results.unfused.outputs)
                verdicts.append(self._evaluator.classify_results(context, results, properties))
            return verdicts[0]

        try:
            if not (candidate := self._find_candidate_failure(compiled, results)):
                return classify_model(), self._collect_findings(sample, compiled, results, classify_model())
            model_failure = ModelFailure(self._triage.evaluator, compiled, candidate, results.unfused, classify_model)
            findings = self._triage.triage_model_failure(model_failure)
            return candidate if findings and not verdicts else classify_model(), findings
        except DeadlineExceededError:
            if not verdicts and are_outputs_identical(results.unfused.outputs, results.fused.outputs):
                raise
            return Rejected(DEADLINE_REASON), []

    def _select_properties(self, compiled: CompiledProgram) -> list[Property]:
        equivalence = CHAOTIC_EQUIVALENCE if has_partitions(compiled) else EQUIVALENCE
        single_run = [equivalence if entry is EQUIVALENCE else entry for entry in SINGLE_RUN_PROPERTIES]
        reference = [REFERENCE_MATCH] if self._config.target.provider else []
        # The fused side is run repeatedly on one sample only.
        repetition = [create_repeatability_property(single_run, is_screening=True)] if self._is_first_sample else []
        return [*reference, *single_run, RANDOMNESS, RELOAD, *repetition]

    def _find_candidate_failure(self, compiled: CompiledProgram, results: ResultPair) -> Failed | None:
        """Return a difference of a large model that leads to its partitions, whether it is a failure or tolerated.

        They are searched first, because a bug in one of them makes the envelope of the whole model unnecessary.
        """
        fused, target = results.fused, self._config.target
        has_other_cause = fused.interface_change or fused.output_shape_change or target.provider
        if isinstance(compiled.serialized_model, bytes) or has_other_cause or has_random_operator(compiled.program):
            return None
        return find_significant_difference(compiled, results, target)

    def _remove_randomness(self, compiled: CompiledProgram, results: ResultPair) -> tuple[CompiledProgram, ResultPair]:
        """Return the copy with fixed samples if it can replace a large model, and otherwise the arguments."""
        if self._model.is_small or not self._random_history.is_copy_sufficient(compiled, results):
            return compiled, results
        fixed, fixed_results = run_with_fixed_samples(self._evaluator, compiled)
        return (compiled, results) if fixed_results.unfused.error else (fixed, fixed_results)

    def _create_answer(
        self, sample: Sample, compiled: CompiledProgram, results: ResultPair, verdict: Verdict
    ) -> Answer:
        """The largest difference behind a random operator is meaningful only with equal samples."""
        if not has_random_operator(compiled.program):
            return create_answer(sample, results)
        with contextlib.suppress(DeadlineExceededError):
            if is_acceptable(verdict):
                return create_answer(sample, run_with_fixed_samples(self._evaluator, compiled)[1])
        return replace(create_answer(sample, results), largest_difference=None)

    def _select_traced_passes(self, compiled: CompiledProgram) -> Sequence[str]:
        """Rewrite rules are traced by loading the model again for each, and do not depend on the sample."""
        is_cheap = self._model.is_small and isinstance(compiled.serialized_model, bytes)
        is_traced = self._is_first_sample and is_cheap and self._config.target.spec.pass_tracing is not PassTracing.NONE
        return self._evaluator.enabled_passes if is_traced else ()

    def _describe_optimization(self, fused: ExecutionResult) -> list[str]:
        if not fused.model_changed:
            return [] if fused.error else ["The target changed nothing in this model."]
        # onnxruntime's session under test saves nothing, but that of the saved-model property does.
        size_bytes = fused.optimized_model_size or max(self._runner.saved_model_sizes, default=0)
        return describe_growth(self._model.size_bytes, size_bytes)

    def _collect_findings(
        self, sample: Sample, compiled: CompiledProgram, results: ResultPair, verdict: Verdict
    ) -> list[TriagedFinding]:
        match verdict:
            case Failed(has_fixed_samples=True) if not self._model.is_small:
                # Each step of the reduction would otherwise evaluate the model both with and without fixed samples.
                fixed = fix_random_samples(compiled).compiled
                return self._triage.create_findings(fixed, dataclasses.replace(verdict, has_fixed_samples=False))
            case Failed():
                model_failure = ModelFailure(self._triage.evaluator, compiled, verdict, results.unfused)
                return self._triage.triage_model_failure(model_failure)
            case Rejected(RejectionReason.UNSUPPORTED, detail):
                raise UsageError(
                    f"{self._config.model_path} does not run with optimization on {sample.label}, "
                    f"because the target does not support it: {detail}"
                )
            case Rejected():
                return self._triage.search_partitions(compiled)
            case Tolerated(reason) if reason in MASKING_REASONS:
                return self._triage.search_partitions(compiled)
        # A small model is instead run on more samples, with other signs and magnitudes.
        if self._is_first_sample and not self._model.is_small:
            with contextlib.suppress(DeadlineExceededError):
                return self._triage.search_before_discretization(compiled)
        return []
