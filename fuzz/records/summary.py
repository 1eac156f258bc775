"""The result of one campaign, check or merge. The field names are the keys of summary.json."""

from collections import Counter
from typing import Any, Self

import msgspec
from msgspec import field

from .finding import FORMAT_VERSION, Finding
from .issue import Issue, Severity, get_severity, group_findings
from .pass_coverage import PassCoverage

# It runs the nodes that the selected provider does not.
CPU_PROVIDER = "CPUExecutionProvider"


class Counts(msgspec.Struct, frozen=True):
    """The statistics of one round or of a whole campaign."""

    # Programs that were executed on both sides and compared.
    programs: int = 0
    # Programs by reason.
    rejected: Counter[str] = field(default_factory=Counter)
    tolerated: Counter[str] = field(default_factory=Counter)
    # By pass, the programs on which it fired.
    passes: Counter[str] = field(default_factory=Counter)
    # By family: all programs, those whose passes were traced, and the traced ones that fired a pass in `Family.aims`.
    families: Counter[str] = field(default_factory=Counter)
    watched: Counter[str] = field(default_factory=Counter)
    on_aim: Counter[str] = field(default_factory=Counter)
    # By "family: pass", the programs on which a pass that the family expected did not fire.
    missed_fusions: Counter[str] = field(default_factory=Counter)
    # By "pass: removed operators -> created operators", the programs of a sample on which the pass did that.
    rewrites: Counter[str] = field(default_factory=Counter)
    # The traced programs whose structure or constants the target changed.
    rewritten: int = 0
    # The failing programs that the build of --baseline-python shares, which are not findings.
    shared_failures: int = 0
    # With --provider, the nodes of both sides that each provider ran.
    nodes: Counter[str] = field(default_factory=Counter)
    # Of a user pass in Python.
    coverage: PassCoverage = field(default_factory=PassCoverage)

    def add_counts(self, other: Counts) -> Self:
        """Return a copy in which each field of `Counts` is increased by that of `other`."""
        sums = {name: getattr(self, name) + getattr(other, name) for name in Counts.__struct_fields__}
        return msgspec.structs.replace(self, **sums)


class Summary(Counts, frozen=True):
    """The result of a campaign. `exit_status` is the status that the command would exit with."""

    target: str = ""
    target_version: str = ""
    runtime_version: str = ""
    # onnxruntime's name for the value of --provider, or "" for the CPU.
    provider: str = ""
    # The version of the target in the interpreter of --baseline-python, or "".
    baseline_version: str = ""
    seed: int | None = None
    # False if the campaign was interrupted.
    complete: bool = False
    seconds: float = 0.0
    findings: list[Finding] = []
    # Every enabled pass of the target.
    all_passes: list[str] = []
    # The entries of the known-findings file by status. `fixed` maps each id to its description.
    fixed: dict[str, str] = {}
    still_failing: list[str] = []
    not_rechecked: list[str] = []
    # The entries whose reproducer is missing, which match nothing.
    missing_reproducers: list[str] = []
    # The lowest severity of a new finding that gives exit status 1.
    fail_on: Severity = Severity.LOW
    # An error message if the campaign ran but tested too little, or "".
    problem: str = ""
    # One token for each campaign included, so that `merge` counts no campaign twice.
    campaigns: list[str] = []
    fusefuzz_version: str = ""

    @property
    def new_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.known]

    @property
    def regressions(self) -> list[Finding]:
        """The entries with `status = "fixed"` whose reproducers fail."""
        return [finding for finding in self.new_findings if finding.id in self.still_failing]

    @property
    def failing_findings(self) -> list[Finding]:
        """The new findings whose severity is at least `fail_on`. An entry that was fixed fails at any severity."""
        return [
            finding
            for finding in self.new_findings
            if get_severity(finding).rank <= self.fail_on.rank or finding.id in self.still_failing
        ]

    @property
    def new_issues(self) -> list[Issue]:
        return group_findings(self.new_findings)

    @property
    def known_issues(self) -> list[Issue]:
        return group_findings(finding for finding in self.findings if finding.known)

    @property
    def never_fired(self) -> list[str]:
        # A pass that crashes or hangs cannot report that it fired.
        culprits = {name for finding in self.findings for name in finding.culprit}
        return [name for name in self.all_passes if not self.passes[name] and name not in culprits]

    @property
    def exit_status(self) -> int:
        if self.problem:
            return 2
        return 1 if self.failing_findings else 0

    @property
    def headline(self) -> str:
        new_count = len(self.new_findings)
        parts = [format_count(new_count, "new finding")]
        if known_count := len(self.findings) - new_count:
            parts.append(f"{known_count} known")
        if self.fixed:
            parts.append(f"{len(self.fixed)} fixed")
        suffix = "" if self.complete else " (interrupted)"
        return f"{', '.join(parts)} in {format_count(self.programs, 'program')}, {self.seconds:.0f} s{suffix}"

    @property
    def issue_counts(self) -> str:
        """Such as "3 new issues: 1 high, 2 low"."""
        counts = Counter(issue.severity for issue in self.new_issues)
        by_severity = ", ".join(f"{count} {severity}" for severity, count in counts.items())
        return f"{format_count(counts.total(), 'new issue')}: {by_severity}"

    @property
    def threshold_note(self) -> str:
        """A sentence on the new findings that are below `fail_on`, or "" if there are none."""
        count = len(self.new_findings) - len(self.failing_findings)
        return f"Below --fail-on {self.fail_on}: {format_count(count, 'new finding')}." if count else ""

    @property
    def provider_problem(self) -> str:
        """The value of `problem` if everything fell back to the CPU, or ""."""
        is_unused = self.provider and not self.nodes[self.provider]
        return f"Nothing was tested on {self.provider}: it ran none of the nodes." if is_unused else ""

    @property
    def notes(self) -> list[str]:
        """Sentences on the provider, and on the comparison with the known findings and with the baseline build."""
        notes = []
        if self.provider:
            counts = f"{self.nodes[self.provider]:,} of {format_count(self.nodes.total(), 'node')}"
            notes.append(f"{self.provider} ran {counts}, and the CPU {self.nodes[CPU_PROVIDER]:,}.")
        if regression_ids := [finding.id for finding in self.regressions]:
            notes.append(f'Failing again, despite status = "fixed": {", ".join(regression_ids)}.')
        if missing_ids := self.missing_reproducers:
            notes.append(f"Known findings that have no reproducer, and match nothing: {', '.join(missing_ids)}.")
        if count := len(set(self.not_rechecked) - set(missing_ids)):
            notes.append(
                f"{format_count(count, 'known finding')} could not be rechecked with this target and processor."
            )
        if self.baseline_version:
            shared = format_count(self.shared_failures, "failing program")
            notes.append(f"Not reported, because the baseline {self.baseline_version} fails too: {shared}.")
        return notes

    def to_json(self) -> dict[str, Any]:
        """Return the content of summary.json, in which `findings` lists ids and counters are sorted by count."""
        document: dict[str, Any] = {"format": FORMAT_VERSION}
        for name, value in msgspec.structs.asdict(self).items():
            document[name] = dict(value.most_common()) if isinstance(value, Counter) else value
        document["coverage"] = msgspec.to_builtins(self.coverage)
        issues = [
            {"key": issue.key, "severity": issue.severity, "findings": [finding.id for finding in issue.findings]}
            for issue in (*self.new_issues, *self.known_issues)
        ]
        return document | {"findings": [finding.id for finding in self.findings], "issues": issues}


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
