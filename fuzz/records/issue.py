"""Ranks findings by severity, and groups those that probably share a root cause. docs/campaigns.md states the rules."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from .finding import Finding
from .reasons import Symptom


class Severity(StrEnum):
    """Most severe first. The values are stored in finding.json."""

    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"

    @property
    def rank(self) -> int:
        """0 for the most severe."""
        return list(Severity).index(self)


# The user sees these happen. With any other symptom, the model runs and silently returns a wrong result.
VISIBLE_SYMPTOMS = frozenset(
    {Symptom.LOAD_ERROR, Symptom.RUN_ERROR, Symptom.CRASH, Symptom.HANG, Symptom.INVALID_MODEL, Symptom.RELOAD_ERROR}
)
# A condition that contains one of these phrases needs a model that exporters and quantizers do not write.
# A condition that is not listed counts as ordinary, so an omission ranks a finding too high and never too low.
EXOTIC_CONDITION_PHRASES = (
    "a dimension is empty",
    "a scale is negative",
    "a scale is tiny",
    "the bias scale is not the product",
    "values are very large or very small",
    "an initializer is overridden",
    "an operand widens the result",
    "a subgraph shadows an outer name",
    "a subgraph returns one value twice",
    "a value is named",
)
# By whether the symptom is visible, and whether the model is exotic.
SEVERITIES = {
    (False, False): Severity.HIGH,
    (False, True): Severity.MEDIUM,
    (True, False): Severity.MEDIUM,
    (True, True): Severity.LOW,
}


@dataclass(frozen=True)
class Issue:
    """Findings with the same issue key, most important first."""

    key: str
    findings: list[Finding]

    @property
    def severity(self) -> Severity:
        return get_severity(self.findings[0])

    @property
    def hit_count(self) -> int:
        return sum(finding.hits for finding in self.findings)


def get_severity(finding: Finding) -> Severity:
    # Only --strict reports a difference that has a tolerance reason.
    if finding.excuse:
        return Severity.LOW
    return SEVERITIES[finding.symptom in VISIBLE_SYMPTOMS, _needs_exotic_model(finding)]


def get_issue_key(finding: Finding) -> str:
    """Return `finding.issue`, or else the culprit and the symptom. Without a culprit, the operators replace it."""
    return finding.issue or f"{'+'.join(finding.culprit or finding.operators) or 'unblamed'}-{finding.symptom}"


def group_findings(findings: Iterable[Finding]) -> list[Issue]:
    """Return the issues by severity, and then by hits. Every report uses this order."""
    findings_by_key: dict[str, list[Finding]] = {}
    for finding in sorted(findings, key=_get_sort_key):
        findings_by_key.setdefault(get_issue_key(finding), []).append(finding)
    issues = [Issue(key, members) for key, members in findings_by_key.items()]
    return sorted(issues, key=lambda issue: (issue.severity.rank, -issue.hit_count, issue.key))


def _get_sort_key(finding: Finding) -> tuple[int, bool, int, str]:
    """The first finding of an issue is its example, so a reduced one precedes an unreduced one."""
    return get_severity(finding).rank, not finding.shrunk, -finding.hits, finding.id


def _needs_exotic_model(finding: Finding) -> bool:
    if finding.is_from_user_model:
        return False
    return any(phrase in condition for condition in finding.conditions for phrase in EXOTIC_CONDITION_PHRASES)
