"""Runs the reproducers of known findings, recomputes their signatures, and matches failures with them."""

import contextlib
import dataclasses
import math
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from msgspec.structs import replace

from .oracle.evaluator import Evaluator, create_evaluator
from .oracle.verdict import Failed, is_acceptable
from .programs import model_io
from .programs.build import CompiledProgram
from .programs.errors import UsageError
from .records.finding import Finding, Reproducer
from .replay import reproduce_finding
from .reports.atomic_files import list_files
from .reports.known_findings import KnownFinding
from .reports.readers import is_same_symptom, read_finding
from .targets.cpu_features import get_instruction_sets
from .targets.executor import DeadlineExceededError, get_executor
from .targets.jobs import ExecutionLimits
from .targets.registry import TARGET_SPECS
from .targets.target import Target
from .triage.conditions import restore_conditions
from .triage.failure_key import get_failure_key
from .triage.finding_factory import apply_signature, create_reproducer, refresh_known_finding
from .triage.matching import FailureMatcher
from .triage.multiple_bugs import triage_all_failures
from .triage.pipeline import TriageOptions, TriageResult, recompute_signature
from .triage.signature import Profile, Signature, create_profile

REPRODUCER_FILE_NAMES = ("finding.json", "model.onnx", "inputs.npz")


class RecheckStatus(Enum):
    FIXED = auto()
    INCONCLUSIVE = auto()


@dataclass(frozen=True)
class StoredFinding:
    """A known finding with the content of its files, because a worker may have another file system."""

    entry: KnownFinding
    finding: Finding
    files: dict[str, bytes]


@dataclass(frozen=True)
class ReproducedFinding:
    """A known finding whose reproducer fails. `finding.known` is False if that failure is a regression."""

    stored: StoredFinding
    finding: Finding
    reproducer: Reproducer
    failure: Failed

    @property
    def required_operators(self) -> frozenset[str]:
        """The operators that every hit has, which are known before the signature is."""
        return frozenset(self.finding.operators if self.finding.shrunk else ())


def has_reproducer(entry: KnownFinding) -> bool:
    return all((entry.directory / name).is_file() for name in REPRODUCER_FILE_NAMES)


def is_finding_of_target(finding: Finding, target: Target) -> bool:
    """A user pass may have been renamed, so its findings are recognized by their reproducers alone."""
    return finding.target not in TARGET_SPECS if target.spec.is_user_pass else finding.target == target.name


def load_stored_finding(entry: KnownFinding, finding: Finding) -> StoredFinding:
    files = {name: path.read_bytes() for name, path in list_files(entry.directory).items()}
    return StoredFinding(entry, replace(finding, id=entry.id), files)


def recheck_finding(target: Target, stored: StoredFinding, deadline: float) -> ReproducedFinding | RecheckStatus:
    """Evaluate the reproducer of `stored` on `target`."""
    finding, target_info = stored.finding, get_executor(target).target_info
    with _write_files(stored) as directory:
        try:
            compiled, verdict = reproduce_finding(finding, directory, _use_tolerances(target, finding), deadline)
        except UsageError, DeadlineExceededError:
            return RecheckStatus.INCONCLUSIVE
    is_same_version = finding.target_version == target_info.version
    if not isinstance(verdict, Failed):
        # Some bugs depend on the instruction set, so a pass of the same version on another processor is inconclusive.
        is_same_processor = finding.environment.get("processor", "").split() == get_instruction_sets()
        has_same_settings = _has_same_settings(finding, target) and finding.provider == target_info.provider
        is_conclusive = has_same_settings and (is_same_processor or not is_same_version)
        is_fixed = is_acceptable(verdict) and is_conclusive and not finding.seen_once
        return RecheckStatus.FIXED if is_fixed else RecheckStatus.INCONCLUSIVE
    # In one release of a built-in target, only a memory error changes its symptom.
    is_same_bug = is_same_symptom(finding, verdict.symptom) or (is_same_version and not target.spec.is_user_pass)
    refreshed = refresh_known_finding(finding, _use_tolerances(target, finding), target_info, compiled, verdict)
    refreshed = replace(refreshed, issue=stored.entry.issue or refreshed.issue)
    if stored.entry.is_fixed:
        refreshed = replace(refreshed, known=False)
    elif not is_same_bug:
        refreshed = replace(refreshed, known=False, id=f"{finding.id}-{verdict.symptom}")
    reproducer = replace(create_reproducer(target, compiled), model=stored.entry.directory / "model.onnx")
    return ReproducedFinding(stored, refreshed, reproducer, verdict)


def compute_stored_signature(target: Target, reproduced: ReproducedFinding, deadline: float) -> Signature | None:
    """Return None if the reproducer's failure does not recur, or at the deadline."""
    finding, limits = reproduced.finding, ExecutionLimits()
    if finding.is_from_user_model:
        limits = ExecutionLimits.for_user_model(sum(map(len, reproduced.stored.files.values())))
    evaluator = create_evaluator(
        _use_tolerances(target, finding),
        dataclasses.replace(limits, deadline=deadline),
        strict=bool(finding.excuse),
        thorough=finding.is_from_user_model,
    )
    with _write_files(reproduced.stored) as directory, contextlib.suppress(DeadlineExceededError):
        compiled = model_io.read_test_case(directory, directory)
        signature = recompute_signature(
            evaluator, compiled, reproduced.failure, finding.culprit, is_reduced=finding.shrunk
        )
        stored = reproduced.stored.finding
        # Format 1 has untested conditions, so they are dropped unless the target has changed since.
        if not signature or (stored.format == 1 and stored.target_version == finding.target_version):
            return signature
        conditions = restore_conditions(compiled, signature.conditions, stored.conditions)
        return dataclasses.replace(signature, conditions=tuple(conditions))
    return None


@contextlib.contextmanager
def _write_files(stored: StoredFinding) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        for name, content in stored.files.items():
            Path(directory, name).write_bytes(content)
        yield Path(directory)


def _use_tolerances(target: Target, finding: Finding) -> Target:
    """Under a looser tolerance than the finding's own, a reproducer passes although its bug is not fixed."""
    return dataclasses.replace(target, atol=finding.atol, rtol=finding.rtol, precision=finding.precision)


def _has_same_settings(finding: Finding, target: Target) -> bool:
    """Under other settings, a reproducer that passes does not show that its bug is fixed."""
    recorded = (finding.target_label, finding.level, finding.session_config, finding.disable)
    current = (target.label, target.level, dict(target.session_config), list(target.disable))
    return recorded == current and finding.provider_options == dict(target.provider_options)


@dataclass(frozen=True)
class KnownFindingMatch:
    """Both fields are empty if the failure did not recur."""

    known: list[tuple[Finding, Reproducer]]
    # The first failure of the program that no known finding explains.
    new: TriageResult | None = None


class KnownFindingMatcher:
    """Matches the failures of one target with known findings. A reproducer is run only when a failure may need it."""

    def __init__(self, entries: Sequence[KnownFinding]) -> None:
        self.missing_reproducers = [entry.id for entry in entries if not has_reproducer(entry)]
        self._entries = [
            (entry, read_finding(entry.directory)) for entry in entries if has_reproducer(entry) and not entry.is_fixed
        ]
        # By id.
        self._rechecked: dict[str, ReproducedFinding | RecheckStatus] = {}
        self._signatures: dict[str, Signature | None] = {}
        self._added: list[tuple[Signature, tuple[Finding, Reproducer]]] = []

    def add_finding(self, signature: Signature, finding: Finding, reproducer: Reproducer) -> None:
        """Match later failures with a new finding too, as they will be matched once it is accepted."""
        self._added.append((signature, (finding, reproducer)))

    def match_failure(
        self, evaluator: Evaluator, compiled: CompiledProgram, failure: Failed, options: TriageOptions | None = None
    ) -> KnownFindingMatch:
        known: dict[str, tuple[Finding, Reproducer]] = {}
        for match in self.generate_matches(evaluator, compiled, failure, options):
            if isinstance(match, TriageResult):
                return KnownFindingMatch(list(known.values()), match)
            known[match[0].id] = match
        return KnownFindingMatch(list(known.values()))

    def generate_matches(
        self, evaluator: Evaluator, compiled: CompiledProgram, failure: Failed, options: TriageOptions | None = None
    ) -> Iterator[tuple[Finding, Reproducer] | TriageResult]:
        """Yield, for each bug of the program, the finding that explains it, or else its triage."""
        profile, matcher = create_profile(compiled, failure), FailureMatcher(evaluator, compiled, failure)
        # Each experiment loads the whole model, so a large one is reduced first.
        if isinstance(compiled.serialized_model, bytes):
            with contextlib.suppress(DeadlineExceededError):
                for signature, hit in self._generate_candidates(evaluator.target, profile):
                    if signature.fits(profile) and matcher.matches(signature):
                        yield hit
                        return
        for result in triage_all_failures(evaluator, compiled, failure, options):
            own = result.signature
            candidates = self._generate_candidates(evaluator.target, own.profile) if own else iter(())
            covering = next((hit for signature, hit in candidates if own and signature.covers(own)), None)
            yield covering or result

    def _generate_candidates(
        self, target: Target, profile: Profile
    ) -> Iterator[tuple[Signature, tuple[Finding, Reproducer]]]:
        for entry, finding in self._entries:
            has_operators = not finding.shrunk or profile.operators.issuperset(finding.operators)
            if not (has_operators and is_finding_of_target(finding, target)):
                continue
            if entry.id not in self._rechecked:
                self._rechecked[entry.id] = recheck_finding(target, load_stored_finding(entry, finding), math.inf)
            reproduced = self._rechecked[entry.id]
            if not isinstance(reproduced, ReproducedFinding) or not reproduced.finding.known:
                continue
            if get_failure_key(reproduced.failure) != profile.key:
                continue
            if entry.id not in self._signatures:
                self._signatures[entry.id] = compute_stored_signature(target, reproduced, math.inf)
            if signature := self._signatures[entry.id]:
                yield signature, (apply_signature(reproduced.finding, signature), reproduced.reproducer)
        yield from self._added
