"""The event loop of a campaign. It schedules tasks, merges their results in a fixed order, and yields events."""

import contextlib
import dataclasses
import math
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import chain

from msgspec.structs import replace

from ..programs.errors import UsageError, create_unknown_name_error
from ..records.events import (
    DifferenceTolerated,
    Event,
    FindingReported,
    Finished,
    ProgressUpdated,
    Started,
    UnfusedCrashFound,
)
from ..records.reasons import RejectionReason, ToleranceReason
from ..records.summary import Counts, Summary
from ..reports.known_findings import KnownFinding, read_known_findings
from ..reports.summaries import create_summary
from ..targets.executor import get_executor
from ..targets.target import Target, TargetInfo
from .adequacy import describe_inadequacy
from .baseline import BaselineChecker
from .baseline_build import get_baseline_info
from .budget import Budget, Clock
from .config import CampaignConfig, PassExamples
from .dask_pool import DaskPool
from .deduplication import Deduplicator, PendingFailure
from .deduplication_tasks import start_next_task
from .failures import Failure
from .family_loader import load_families
from .pass_examples import search_campaign_examples
from .pass_guidance import precompute_operator_samples
from .pools import LocalPool, Pool
from .rounds import MAX_EMPTY_ROUNDS, RoundResult, run_round
from .scheduler import RoundPlan, create_scheduler
from .task_queue import Task, TaskQueue
from .triage_task import create_unreduced_outcomes

# Generation pauses while this many failures per worker await triage, so that few are unreduced at the time limit.
MAX_BACKLOG_PER_WORKER = 32


def stream_campaign(
    config: CampaignConfig,
    is_interrupted: Callable[[], bool] = lambda: False,
    pool: Pool | None = None,
    clock: Clock = time.time,
) -> Generator[Event]:
    """Run a campaign and yield its events. `pool` is closed at the end."""
    budget = Budget(config, clock)
    # Invalid families and an invalid known-findings file are reported before any worker starts.
    load_families(config.family_specs)
    known_findings = read_known_findings(config.known_findings_path) if config.known_findings_path else []
    if config.target.spec.supports_probes and not config.family_specs:
        precompute_operator_samples()
    if not pool and config.dask_address:
        pool = DaskPool(config.dask_address, config.time_limit_seconds)
    pool = pool or LocalPool(config.worker_count)
    with contextlib.closing(pool):
        target_info = _get_common_target_info(pool, config.target)
        config = dataclasses.replace(config, pass_hints=target_info.pass_hints if config.guided else "")
        _validate_target_passes(config, target_info)
        summary = create_summary(config.target, target_info, config.compute_token(), config.seed)
        summary = replace(summary, fail_on=config.fail_on, baseline_version=_get_baseline_version(pool, config))
        coordinator = Coordinator(config, target_info, summary, known_findings, budget, TaskQueue(pool, clock))
        yield from coordinator.run(is_interrupted)


def get_target_info(target: Target) -> TargetInfo:
    """Runs on a worker."""
    return get_executor(target).target_info


def _get_common_target_info(pool: Pool, target: Target) -> TargetInfo:
    by_address = pool.run_on_each_host(get_target_info, target)
    if len({(info.version, info.runtime_version) for info in by_address.values()}) > 1:
        versions = "; ".join(
            f"{worker_address} has {info.version} on onnxruntime {info.runtime_version}"
            for worker_address, info in by_address.items()
        )
        raise UsageError(f"The workers have different versions of the target: {versions}.")
    return next(iter(by_address.values()))


def _get_baseline_version(pool: Pool, config: CampaignConfig) -> str:
    if not config.baseline_python:
        return ""
    by_address = pool.run_on_each_host(get_baseline_info, config.target, config.baseline_python)
    if len(versions := {info.version for info in by_address.values()}) > 1:
        raise UsageError(f"The workers have different versions of --baseline-python: {', '.join(sorted(versions))}.")
    return versions.pop()


def _validate_target_passes(config: CampaignConfig, target_info: TargetInfo) -> None:
    for name in config.target_passes:
        if name in config.target.disable:
            raise UsageError(f"The pass {name} is given with both --pass and --disable.")
        if name not in target_info.passes:
            raise create_unknown_name_error("pass", name, config.target.select_enabled_passes(target_info.passes))


class Coordinator:
    def __init__(
        self,
        config: CampaignConfig,
        target_info: TargetInfo,
        initial_summary: Summary,
        known_findings: Sequence[KnownFinding],
        budget: Budget,
        tasks: TaskQueue,
    ) -> None:
        self._config, self._target_info, self._budget, self._tasks = config, target_info, budget, tasks
        self._scheduler = create_scheduler(config, target_info)
        self._baseline = BaselineChecker(known_findings, config.target)
        self._deduplicator = Deduplicator(config.fail_on)
        # The counts of the merged rounds. `_create_summary` adds the rest.
        self._totals = initial_summary
        # By round index, for the rounds that were submitted and are not yet merged.
        self._plans: dict[int, RoundPlan] = {}
        self._round_results: dict[int, RoundResult] = {}
        self._submitted_round_count = self._merged_round_count = self._empty_round_count = 0
        self._reasons_with_example: set[str] = set()
        self._crash_names: set[str] = set()

    def run(self, is_interrupted: Callable[[], bool]) -> Iterator[Event]:
        yield Started(self._create_summary())
        try:
            self._search_examples(is_interrupted)
            yield from self._run_tasks(is_interrupted)
        except UsageError:
            # The pool may be lost, but not the failures that it has returned.
            yield from self._resolve_without_triage()
            raise
        yield from self._resolve_without_triage()
        yield Finished(self._create_final_summary(is_complete=not is_interrupted()))

    def _search_examples(self, is_interrupted: Callable[[], bool]) -> None:
        """Add the family of the programs that fire a user pass, before any round is planned with the others."""
        config, results = self._config, list[PassExamples | None]()
        if config.family_specs or not (config.pass_hints and config.target.spec.supports_probes):
            return
        self._tasks.submit(
            Task(search_campaign_examples, (config, self._budget.search_deadline), results.append, lambda: None)
        )
        while not (results or is_interrupted()) and self._budget.allows_waiting:
            self._tasks.collect_results()
        # The reserve for the last tasks depends on the duration of rounds and triage.
        self._tasks.longest_task_seconds = 0.0
        if any(results):
            self._config = dataclasses.replace(config, pass_examples=results[0])
            self._scheduler = create_scheduler(self._config, self._target_info)

    def _run_tasks(self, is_interrupted: Callable[[], bool]) -> Iterator[Event]:
        while not is_interrupted() and not self._is_finding_limit_reached:
            while self._tasks.has_capacity and self._submit_next_task():
                pass
            if self._tasks.is_empty or not self._budget.allows_waiting:
                break
            self._tasks.collect_results()
            yield from self._merge_rounds()
            # A failure may match a known finding, so none is resolved before all of those have been rechecked.
            if self._baseline.is_finished:
                yield from self._resolve_failures()
            yield ProgressUpdated(self._create_summary())

    @property
    def _is_finding_limit_reached(self) -> bool:
        return self._budget.is_finding_limit_reached(self._deduplicator.new_finding_count)

    @property
    def _remaining_program_count(self) -> float:
        return self._budget.get_remaining_program_count(self._totals.programs)

    def _submit_next_task(self) -> bool:
        """Prefer rechecks to triage, and triage to rounds. Return False if there is nothing to submit now."""
        return self._submit_recheck() or self._submit_triage() or self._submit_next_round()

    def _submit_recheck(self) -> bool:
        # The first round precedes the rechecks, so that a short campaign with many known findings tests something.
        may_start = self._submitted_round_count or self._budget.is_past_time_limit
        if not (may_start and self._baseline.has_pending_entries):
            return False
        if task := self._baseline.create_next_task(self._budget.triage_deadline):
            self._tasks.submit(task)
        return True

    def _submit_triage(self) -> bool:
        if not (self._baseline.is_finished and self._budget.allows_triage):
            return False
        work = self._deduplicator.find_work()
        task = start_next_task(work, self._config, self._target_info, self._budget.triage_deadline)
        if task:
            self._tasks.submit(task)
        return task is not None

    def _submit_next_round(self) -> bool:
        plan = self._scheduler.get_plan(self._submitted_round_count)
        planned_program_count = sum(submitted.program_count for submitted in self._plans.values())
        if (
            not plan
            or self._deduplicator.unmatched_count >= MAX_BACKLOG_PER_WORKER * self._tasks.worker_count
            or planned_program_count >= self._remaining_program_count
            or not self._budget.allows_generation(self._tasks.longest_task_seconds)
            or self._empty_round_count >= MAX_EMPTY_ROUNDS
        ):
            return False
        self._plans[self._submitted_round_count] = plan
        # The exact limit of a round is known only if all earlier rounds are merged.
        max_programs = math.inf if planned_program_count else self._remaining_program_count
        self._submit_round(self._submitted_round_count, max_programs)
        self._submitted_round_count += 1
        return True

    def _submit_round(self, round_index: int, max_programs: float, earlier_failures: Sequence[Failure] = ()) -> None:
        """`earlier_failures` are from a previous run of the round. They are kept, because they may not recur."""
        plan = self._plans[round_index]

        def store_result(result: RoundResult) -> None:
            seeds = {failure.seed for failure in result.failures}
            result.failures.extend(failure for failure in earlier_failures if failure.seed not in seeds)
            self._round_results[round_index] = result

        def create_fallback_result() -> RoundResult:
            rejected = Counter({RejectionReason.INTERNAL_ERROR.value: plan.program_count})
            return RoundResult(self._target_info.version, Counts(rejected=rejected))

        arguments = (self._config, round_index, plan, self._budget.round_deadline, max_programs)
        self._tasks.submit(Task(run_round, arguments, store_result, create_fallback_result))

    def _merge_rounds(self) -> Iterator[Event]:
        while self._remaining_program_count and (result := self._round_results.pop(self._merged_round_count, None)):
            if result.target_version != self._target_info.version:
                raise UsageError(
                    f"A worker has version {result.target_version} of the target, not {self._target_info.version}."
                )
            if result.counts.programs > self._remaining_program_count:
                # The round is repeated with a limit, so that the campaign has exactly `max_programs` programs.
                program_count = self._remaining_program_count
                failures = [failure for failure in result.failures if failure.program_index < program_count]
                self._submit_round(self._merged_round_count, program_count, failures)
                return
            del self._plans[self._merged_round_count]
            self._merged_round_count += 1
            self._empty_round_count = 0 if result.counts.programs else self._empty_round_count + 1
            self._totals = self._totals.add_counts(result.counts)
            self._scheduler.record_feedback(result.counts, result.feedback)
            self._deduplicator.pending.extend(map(PendingFailure, result.failures))
            yield from self._report_new_examples(result)

    def _report_new_examples(self, result: RoundResult) -> Iterator[Event]:
        for reason in sorted(result.examples.keys() - self._reasons_with_example):
            self._reasons_with_example.add(reason)
            example = result.examples[reason]
            yield DifferenceTolerated(self._create_summary(), reason, example.reproducer, example.metadata)
        for crash in result.unfused_crashes:
            if crash.name not in self._crash_names:
                self._crash_names.add(crash.name)
                yield UnfusedCrashFound(self._create_summary(), crash.name, crash.reproducer, crash.metadata)

    def _resolve_failures(self, *, is_final: bool = False) -> Iterator[Event]:
        regressions = map(self._deduplicator.register_known_finding, self._baseline.take_reproduced_findings())
        resolved = self._deduplicator.resolve_failures(self._budget.elapsed_seconds, is_final=is_final)
        for finding, reproducer in chain(*regressions, resolved):
            yield FindingReported(self._create_summary(), finding, reproducer)
            if self._is_finding_limit_reached:
                return

    def _resolve_without_triage(self) -> Iterator[Event]:
        """Report the failures that still await triage as unreduced findings, because no time is left to run them."""
        while not self._is_finding_limit_reached:
            yield from self._resolve_failures(is_final=True)
            if not self._deduplicator.pending or self._is_finding_limit_reached:
                return
            pending = self._deduplicator.pending[0]
            pending.set_outcomes(create_unreduced_outcomes(self._config, self._target_info, pending.failure))

    def _create_summary(self) -> Summary:
        return replace(
            self._totals,
            seconds=self._budget.elapsed_seconds,
            findings=self._deduplicator.get_reported_findings(),
            fixed=self._baseline.fixed,
            still_failing=self._baseline.still_failing,
            not_rechecked=self._baseline.not_rechecked,
            missing_reproducers=self._baseline.missing_reproducers,
        )

    def _create_final_summary(self, is_complete: bool) -> Summary:
        unreproduced = Counter({ToleranceReason.DID_NOT_RECUR.value: self._deduplicator.unreproduced_count})
        summary = self._create_summary().add_counts(
            Counts(tolerated=unreproduced, shared_failures=self._deduplicator.shared_count)
        )
        return replace(summary, complete=is_complete, problem=describe_inadequacy(self._config, summary))
