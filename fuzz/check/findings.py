"""Turns the failures of a user's model into findings, each with a workaround only if that has been verified."""

import itertools
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from ..baseline import KnownFindingMatcher
from ..oracle.evaluator import Evaluator
from ..oracle.verdict import Equivalent, Failed, Tolerated, Verdict
from ..programs.build import CompiledProgram, compile_program
from ..records.finding import Finding, Reproducer
from ..records.reasons import Symptom
from ..targets.executor import DeadlineExceededError
from ..triage.diagnostics import collect_diagnostics
from ..triage.features import EXTERNAL_USE_TEXTS
from ..triage.finding_factory import create_finding, create_reproducer
from ..triage.pipeline import TriageOptions, TriageResult
from ..triage.reduction_state import ReductionState, recompile_program
from .config import MessageCallback
from .discretization import truncate_at_discretization
from .model_failure import ModelFailure
from .partitions import generate_partitions, has_partitions

# A path is a directory that holds the files of the finding.
TriagedFinding = tuple[Finding, Reproducer | Path]
# The finding that a bug hits, or its triage if there is none.
Match = TriagedFinding | TriageResult

# The symptoms that rounding can mask. Any other would have shown in the whole model, if it affected that.
LOCATABLE_SYMPTOMS = (Symptom.WRONG_VALUE, Symptom.WRONG_SHAPE)
PARTITION_SYMPTOMS = (*LOCATABLE_SYMPTOMS, Symptom.NONDETERMINISTIC)

# After a new finding, the search for other bugs continues until the check has taken this long, so that one `accept`
# covers them all. A bug in every layer of a large model would otherwise be reduced once for each layer and sample.
SEARCH_SECONDS = 60.0


@dataclass
class FailureTriage:
    """A finding of this check is matched like a known one, so a check with --known repeats the same experiments."""

    evaluator: Evaluator
    matcher: KnownFindingMatcher
    set_stage: MessageCallback
    # The initializers that the model also lists as inputs.
    overridable_names: Collection[str] = ()
    # The `time.monotonic()` after which a new finding ends the search.
    search_deadline: float = field(default_factory=lambda: time.monotonic() + SEARCH_SECONDS)
    # Whether `should_stop_search` has returned True.
    is_search_incomplete: bool = False
    _has_new_finding: bool = False

    def should_stop_search(self, step_seconds: float = 0.0) -> bool:
        """Return whether there is a new finding, and a step of `step_seconds` would end after the deadline."""
        self.is_search_incomplete |= self._has_new_finding and time.monotonic() + step_seconds >= self.search_deadline
        return self.is_search_incomplete

    def create_findings(self, compiled: CompiledProgram, failure: Failed) -> list[TriagedFinding]:
        """Return at least one finding for a failure of the whole model."""
        return self.triage_model_failure(ModelFailure(self.evaluator, compiled, failure))

    def triage_model_failure(self, model_failure: ModelFailure) -> list[TriagedFinding]:
        """Return at least one finding, unless `model_failure` turns out to be tolerated."""
        compiled, symptom = model_failure.compiled, model_failure.failure.symptom
        if isinstance(compiled.serialized_model, Path) and symptom in LOCATABLE_SYMPTOMS:
            return self._collect_findings(self._locate_in_partitions(model_failure))
        # Once its bugs are removed, the rest of the model has passed only as a whole.
        partition_findings = self._generate_partition_findings(compiled)
        return self._collect_findings(itertools.chain(self._generate_findings(model_failure), partition_findings))

    def search_partitions(self, compiled: CompiledProgram) -> list[TriagedFinding]:
        """Return the wrong values that the envelope of the whole model was too wide to reveal."""
        return self._collect_findings(self._generate_partition_findings(compiled))

    def search_before_discretization(self, compiled: CompiledProgram) -> list[TriagedFinding]:
        """Return the wrong values that change an output only on the rare input where they cross a threshold."""
        if not (truncated := truncate_at_discretization(compiled)):
            return []
        self.set_stage("comparing the values that the model discretizes")
        if not has_partitions(truncated):
            return self._collect_findings(self._create_partition_findings([truncated]))
        is_equivalent = isinstance(self.evaluator.evaluate_program(truncated), Equivalent)
        return [] if is_equivalent else self.search_partitions(truncated)

    def _collect_findings(self, candidates: Iterable[TriagedFinding]) -> list[TriagedFinding]:
        findings: dict[tuple[str, bool], TriagedFinding] = {}
        try:
            for finding, reproducer in candidates:
                findings.setdefault((finding.id, finding.known), (finding, reproducer))
                self._has_new_finding |= not finding.known
                # A bug that was not reduced cannot be removed, and would fail each part of the model again.
                if not finding.known and (not finding.shrunk or self.should_stop_search()):
                    break
        except DeadlineExceededError:
            if all(is_known for _, is_known in findings):
                raise
        return list(findings.values())

    def _generate_findings(self, model_failure: ModelFailure) -> Iterator[TriagedFinding]:
        for index, match in enumerate(self._generate_matches(model_failure.compiled, model_failure.failure)):
            if isinstance(match, TriageResult):
                match = self._create_finding(match, _find_workaround(model_failure, match, is_whole_model=index == 0))
            yield match

    def _locate_in_partitions(self, model_failure: ModelFailure) -> Iterator[TriagedFinding]:
        """All partitions of a large model together cost less than the first steps of its reduction."""
        culprits: dict[str, None] = {}
        failing_names: set[str] = set()
        has_new_finding = has_tested_remainder = False

        def evaluate_remainder() -> Verdict | None:
            is_fixed = model_failure.is_fixed_by(list(culprits))
            return model_failure.evaluate_without_nodes(failing_names) if is_fixed else None

        try:
            for partition in self._generate_partitions(model_failure.compiled):
                has_match = False
                for match in self._generate_partition_matches(partition):
                    if isinstance(match, TriageResult):
                        workaround = _find_workaround(model_failure, match, is_whole_model=False)
                        match = self._create_finding(match, workaround)
                    culprits |= dict.fromkeys(match[0].culprit)
                    failing_names.update(partition.program.get_producers())
                    has_match, has_new_finding = True, has_new_finding or not match[0].known
                    yield match
                if has_new_finding and self.should_stop_search(model_failure.evaluation_seconds):
                    return
                # Most models have one bug. Like any equivalent model, the rest then needs no partitions.
                if failing_names and not has_match and not has_tested_remainder:
                    has_tested_remainder = True
                    if isinstance(evaluate_remainder(), Equivalent):
                        return
            if isinstance(evaluate_remainder(), Equivalent | Tolerated):
                return
        except DeadlineExceededError:
            if has_new_finding:
                return
            if model_failure.classify_model:
                raise
        if confirmed := model_failure.confirm_failure():
            yield from self._generate_findings(confirmed)

    def _generate_partition_findings(self, compiled: CompiledProgram) -> Iterator[TriagedFinding]:
        return self._create_partition_findings(self._generate_partitions(compiled))

    def _create_partition_findings(self, partitions: Iterable[CompiledProgram]) -> Iterator[TriagedFinding]:
        for partition in partitions:
            for match in self._generate_partition_matches(partition):
                # The whole model does not fail because of this bug, so no workaround can be verified on it.
                yield self._create_finding(match, workaround=[]) if isinstance(match, TriageResult) else match

    def _generate_partitions(self, compiled: CompiledProgram) -> Iterator[CompiledProgram]:
        for index, partition in enumerate(generate_partitions(self.evaluator.runner, compiled)):
            self.set_stage(f"comparing both sides on partition {index + 1} of the model")
            yield partition

    def _generate_partition_matches(self, partition: CompiledProgram) -> Iterator[Match]:
        verdict = self.evaluator.evaluate_program(partition)
        if isinstance(verdict, Failed) and verdict.symptom in PARTITION_SYMPTOMS:
            # Partitioning turns intermediates into outputs. A bug that requires that does not affect the model.
            yield from itertools.filterfalse(_requires_external_use, self._generate_matches(partition, verdict))

    def _generate_matches(self, compiled: CompiledProgram, failure: Failed) -> Iterator[Match]:
        def report_progress(reduced: CompiledProgram) -> None:
            self.set_stage(f"reducing: {len(reduced.program.nodes)} nodes left")

        self.set_stage("searching for the pass that causes the failure")
        options = TriageOptions(self._recompile_program, report_progress)
        match = None
        for match in self.matcher.generate_matches(self.evaluator, compiled, failure, options):
            yield match
        if not match:
            # A failure that does not recur is still a failure.
            yield TriageResult(compiled, failure.to_nondeterministic())

    def _recompile_program(self, state: ReductionState) -> None:
        users_model = state.compiled
        recompile_program(state)
        if state.compiled is users_model and self.overridable_names:
            # The failure may require that these are not constants.
            program = state.current_program.copy()
            defaults = {name: value for name, value in program.weights.items() if name in self.overridable_names}
            program.inputs = defaults | program.inputs
            state.restart_from(compile_program(program, strict=False))

    def _create_finding(self, result: TriageResult, workaround: list[str]) -> TriagedFinding:
        target, target_info = self.evaluator.target, self.evaluator.runner.executor.target_info
        finding = create_finding(target, target_info, result, collect_diagnostics(self.evaluator, result))
        finding, reproducer = (
            replace(finding, workaround=workaround),
            create_reproducer(target, result.compiled, result.failure),
        )
        if result.signature:
            self.matcher.add_finding(result.signature, finding, reproducer)
        return finding, reproducer


def _find_workaround(model_failure: ModelFailure, result: TriageResult, *, is_whole_model: bool) -> list[str]:
    """Prefer the culprit of the reduced program, which is more precise, if it also fixes the whole model."""
    if result.culprit != result.original_culprit and model_failure.is_fixed_by(result.culprit):
        return result.culprit
    # Otherwise the bug was blamed in a partition, or in what remained of the model without the earlier bugs.
    is_verified = is_whole_model or model_failure.is_fixed_by(result.original_culprit)
    return result.original_culprit if is_verified else []


def _requires_external_use(match: Match) -> bool:
    if not isinstance(match, TriageResult):
        return not EXTERNAL_USE_TEXTS.isdisjoint(match[0].conditions)
    return any(
        condition.text in EXTERNAL_USE_TEXTS for condition in (match.signature.conditions if match.signature else ())
    )
