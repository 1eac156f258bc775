"""The worker task that generates and evaluates one round of programs."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from ..oracle.evaluator import CLASSIFICATION_GRACE_SECONDS, EvaluationRequest, Evaluator, create_evaluator
from ..oracle.merged_models import screen_merged_models
from ..oracle.properties.registry import get_generated_program_properties
from ..oracle.verdict import Failed, Rejected, Tolerated, Verdict
from ..records.finding import Reproducer
from ..records.reasons import RejectionReason
from ..records.summary import Counts
from ..targets.executor import DeadlineExceededError
from ..targets.jobs import ExecutionLimits, TracedPasses
from ..targets.spec import PassTracing, TargetSpec
from ..triage.signature import create_profile
from .baseline_build import BaselineBuild, create_baseline_build
from .config import CampaignConfig
from .corpus import CorpusCandidate, get_parent_choices, list_features
from .failures import Failure
from .feedback import RoundFeedback
from .joint_failures import get_failing_program
from .merged_calls import evaluate_in_merged_calls
from .operator_pairs import find_operator_pairs
from .pass_guidance import load_campaign_families
from .rewrite_sampling import RewriteSample, sample_rewrites
from .round_generation import RoundProgram, generate_round
from .scheduler import RoundPlan
from .unfused_crashes import CrashExample, create_crash_example

# Stop generation after this many consecutive rounds with no valid program.
MAX_EMPTY_ROUNDS = 30
# A round ends after this many, because its hangs could otherwise use all the time that their reduction needs.
MAX_HANGS_PER_ROUND = 3


@dataclass(frozen=True)
class ToleratedExample:
    reproducer: Reproducer
    # The content of example.json.
    metadata: dict[str, Any]


@dataclass(frozen=True)
class RoundResult:
    target_version: str
    counts: Counts = field(default_factory=Counts)
    feedback: RoundFeedback = field(default_factory=RoundFeedback)
    failures: list[Failure] = field(default_factory=list)
    # By tolerance reason, for the reasons that had no example when the round was planned.
    examples: dict[str, ToleratedExample] = field(default_factory=dict)
    unfused_crashes: list[CrashExample] = field(default_factory=list)


def run_round(
    config: CampaignConfig, round_index: int, plan: RoundPlan, deadline: float, max_programs: float = math.inf
) -> RoundResult:
    """Return the results of the programs that were evaluated before `deadline`, up to `max_programs` valid ones."""
    limits = ExecutionLimits(deadline=deadline, shorten_timeout_after_hang=True)
    evaluator = create_evaluator(config.target, limits, strict=config.strict)
    spec, target_info = config.target.spec, evaluator.runner.executor.target_info
    recorder = _RoundRecorder(config, plan, evaluator, RoundResult(target_info.version))
    counts = recorder.result.counts
    programs = [
        program
        for program in generate_round(config, target_info.max_opset, round_index, plan, counts.rejected)
        # A derived program without a mutation is too similar to its parent to be worth a slow target's time.
        if not spec.is_slow or program.generated.mutations or not program.has_parent
    ]
    verdicts = _evaluate_programs(config, evaluator, plan, programs, max_programs)
    samples = sample_rewrites(evaluator, programs, verdicts, plan.rewrite_sample_counts)
    verdicts |= {index: sample.failure for index, sample in samples.items() if sample.failure}
    baseline, shared_count = create_baseline_build(config, deadline), 0
    for index, verdict in sorted(verdicts.items()):
        if counts.families.total() == max_programs:
            break
        # A failure that the baseline has no time left to run counts as not evaluated.
        with contextlib.suppress(DeadlineExceededError):
            is_shared = _is_shared_failure(baseline, programs[index], verdict)
            shared_count += is_shared
            recorder.record_verdict(programs[index], verdict, samples.get(index), is_shared=is_shared)
    totals = msgspec.structs.replace(
        counts, programs=counts.families.total(), rewritten=recorder.rewritten_count, shared_failures=shared_count
    )
    coverage = recorder.result.feedback.features.to_record(target_info)
    return replace(recorder.result, counts=msgspec.structs.replace(totals, coverage=coverage))


def _is_shared_failure(baseline: BaselineBuild | None, program: RoundProgram, verdict: Verdict) -> bool:
    if not (baseline and isinstance(verdict, Failed)):
        return False
    return baseline.shares_failure(get_failing_program(verdict, program.generated.compiled), verdict)


def _select_traced_passes(spec: TargetSpec, plan: RoundPlan, program: RoundProgram) -> TracedPasses:
    seed = program.seed
    is_skipped = seed.number % plan.trace_intervals.get(seed.family, 1)
    if spec.pass_tracing is PassTracing.LOG:
        return None if is_skipped else plan.traced_passes
    # Tracing costs further runs of the optimizer, so it is limited to the programs that are likeliest to match.
    return () if is_skipped or program.has_parent or len(program.generated.mutations) > 1 else plan.traced_passes


def _evaluate_programs(
    config: CampaignConfig, evaluator: Evaluator, plan: RoundPlan, programs: Sequence[RoundProgram], max_programs: float
) -> dict[int, Verdict]:
    """Return the verdicts by index in `programs`. Those that were not reached before the deadline are missing."""
    traced_passes = [_select_traced_passes(evaluator.target.spec, plan, program) for program in programs]
    mergeable = {
        index: program.generated.compiled
        for index, program in enumerate(programs)
        if program.seed.family in plan.mergeable_families
        if traced_passes[index] is None and not program.generated.has_reference
    }
    verdicts = screen_merged_models(evaluator, mergeable) if evaluator.target.spec.supports_merged_models else {}
    requests = {
        index: EvaluationRequest(
            program.generated.compiled,
            get_generated_program_properties(program.generated.has_reference),
            traced_passes[index],
        )
        for index, program in enumerate(programs)
        if index not in verdicts
    }
    if evaluator.target.spec.starts_process:
        return evaluate_in_merged_calls(evaluator, list(requests.values()))
    # A hang that may be an accepted failure must not keep the later families of each round from being tested.
    max_hang_count = math.inf if config.has_accepted_failures else MAX_HANGS_PER_ROUND
    separate_verdicts = evaluator.evaluate_programs(list(requests.values()), max_hang_count, max_programs)
    return verdicts | dict(zip(requests, separate_verdicts))


class _RoundRecorder:
    """Accumulates verdicts in the counters and lists of `result`."""

    def __init__(self, config: CampaignConfig, plan: RoundPlan, evaluator: Evaluator, result: RoundResult) -> None:
        self._config, self._plan, self._evaluator, self.result = config, plan, evaluator, result
        self._families = load_campaign_families(config)
        self.rewritten_count = 0

    def record_verdict(
        self, program: RoundProgram, verdict: Verdict, sample: RewriteSample | None, *, is_shared: bool = False
    ) -> None:
        counts, feedback, family_name = self.result.counts, self.result.feedback, program.seed.family
        if isinstance(verdict, Rejected):
            counts.rejected[str(verdict.reason)] += 1
            feedback.rejected_counts[family_name] += 1
            if verdict.reason == RejectionReason.CRASHES_UNFUSED:
                runner, compiled, seed = (
                    self._evaluator.runner,
                    program.generated.compiled,
                    program.get_checksummed_seed(),
                )
                self.result.unfused_crashes.append(create_crash_example(runner, compiled, seed, verdict.detail))
            return
        counts.families[family_name] += 1
        counts.nodes.update(verdict.node_counts)
        feedback.record_cost(family_name, program.generated, isinstance(verdict, Failed))
        if isinstance(verdict, Tolerated) and self._needs_example(verdict):
            verdict = self._trace_verdict(program, verdict)
        if self._is_traced(program):
            self._count_fired_passes(program, verdict)
            self._record_coverage(program, verdict, sample)
        match verdict:
            case Failed() if not is_shared:
                feedback.record_failure(family_name, program.generated.mutations, verdict)
                profile = create_profile(get_failing_program(verdict, program.generated.compiled), verdict)
                seed, program_index = program.get_checksummed_seed(), counts.families.total() - 1
                self.result.failures.append(Failure(seed, verdict, profile, program_index))
            case Tolerated(reason):
                counts.tolerated[reason.value] += 1
                if self._needs_example(verdict):
                    self.result.examples[reason.value] = self._create_example(program, verdict)

    def _is_traced(self, program: RoundProgram) -> bool:
        return _select_traced_passes(self._config.target.spec, self._plan, program) is not None

    def _count_fired_passes(self, program: RoundProgram, verdict: Verdict) -> None:
        counts, family_name, fired_passes = self.result.counts, program.seed.family, set(verdict.fired_passes)
        counts.watched[family_name] += 1
        self.rewritten_count += verdict.model_changed
        counts.passes.update(verdict.fired_passes)
        if not fired_passes.isdisjoint(self._families[family_name].aims):
            counts.on_aim[family_name] += 1
        expected = [name for name in program.generated.expected_passes if name in self._evaluator.enabled_passes]
        if expected and not isinstance(verdict, Failed) and fired_passes.isdisjoint(expected):
            counts.missed_fusions[f"{family_name}: {' or '.join(expected)}"] += 1

    def _record_coverage(self, program: RoundProgram, verdict: Verdict, sample: RewriteSample | None) -> None:
        seed, generated, feedback = program.seed, program.generated, self.result.feedback
        fired_passes, target_passes = set(verdict.fired_passes), self._config.target_passes
        is_relevant = not fired_passes.isdisjoint(target_passes) if target_passes else verdict.model_changed
        feedback.record_trace(seed.family, is_relevant, verdict.fired_passes, generated.mutations)
        rewrite, parent = sample.rewrite if sample else None, get_parent_choices(generated)
        if sample:
            feedback.rewrite_sample_counts[sample.pass_name, seed.family] += 1
        if rewrite:
            self.result.counts.rewrites[rewrite] += 1
        if parent and is_relevant and not isinstance(verdict, Failed):
            feedback.corpus_candidates.append(
                CorpusCandidate(seed.family, parent, list_features(generated, verdict, rewrite))
            )
        feedback.features.record_program(seed.family, verdict.pass_coverage, parent)
        if referenced_operators := self._evaluator.runner.executor.target_info.referenced_operators:
            pairs = find_operator_pairs(generated.compiled.program, referenced_operators)
            feedback.operator_pairs.record_program(seed.family, pairs, is_relevant, parent)

    def _needs_example(self, verdict: Tolerated) -> bool:
        return verdict.reason not in self._plan.reasons_with_example and verdict.reason not in self.result.examples

    def _trace_verdict(self, program: RoundProgram, verdict: Tolerated) -> Verdict:
        """Run the program again if it was not traced. Return `verdict` with the passes, or the crash of that run."""
        if not self._is_traced(program):
            evaluator = self._evaluator.extend_deadline(CLASSIFICATION_GRACE_SECONDS)
            compiled, log_index = program.generated.compiled, evaluator.runner.crash_log.end_index
            with contextlib.suppress(DeadlineExceededError):
                fired_passes = evaluator.trace_passes(compiled, verdict, self._plan.traced_passes)
                return evaluator.find_rerun_failure(log_index, compiled) or replace(verdict, fired_passes=fired_passes)
        return verdict

    def _create_example(self, program: RoundProgram, verdict: Tolerated) -> ToleratedExample:
        metadata = {
            "reason": verdict.reason,
            "detail": verdict.detail,
            "seed": str(program.get_checksummed_seed()),
            "fired": verdict.fired_passes,
        }
        compiled = program.generated.compiled
        return ToleratedExample(Reproducer(compiled.serialized_model, compiled.inputs), metadata)
