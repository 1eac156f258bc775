"""Composes the text with which a command ends: the details of a few findings, and then one screen of results."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..records.finding import Finding
from ..records.issue import Issue, Severity, get_severity
from ..records.summary import Summary, format_count
from ..targets.registry import get_target_spec
from .coverage_text import describe_coverage
from .render import format_workaround
from .replay_command import format_replay_command

# The height of a default terminal window.
SCREEN_LINE_COUNT = 24
# The details of more findings than this would scroll the first out of view. report.html has them all.
MAX_DETAILED_FINDINGS = 3
# Longer lists of known or fixed findings are cut to this many lines.
MAX_LISTED_ENTRIES = 3
# finding.json has the whole message.
MAX_DETAIL_LENGTH = 300
MAX_ISSUE_KEY_WIDTH = 42
SEVERITY_STYLES = {Severity.HIGH: "bold red", Severity.MEDIUM: "yellow", Severity.LOW: ""}


class Line(NamedTuple):
    text: str
    style: str = ""
    # Whether it is cut at the width of the terminal. A command or a path never is.
    is_truncatable: bool = True


def format_details(summary: Summary, campaign_directory: Path) -> list[Line]:
    return [line for finding in _select_detailed(summary) for line in _format_finding(finding, campaign_directory)]


def format_screen(summary: Summary, campaign_directory: Path, *, show_passes: bool) -> list[Line]:
    """Return at most SCREEN_LINE_COUNT lines. The issues get those that the rest leaves."""
    statistics = _format_statistics(summary, show_passes)
    if statistics:
        statistics.insert(0, Line(""))
    footer = _format_known_findings(summary)
    if summary.threshold_note:
        footer.append(Line(summary.threshold_note))
    style = "bold red" if summary.exit_status else "bold green"
    footer.append(Line(f"{summary.headline}. Report: {campaign_directory / 'report.html'}", style, False))
    # The replay command and the last line usually wrap once each.
    line_count = SCREEN_LINE_COUNT - len(statistics) - len(footer) - 2
    return [*statistics, *_format_issues(summary, campaign_directory, line_count), *footer]


def truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else f"{text[: max_length - 3]}..."


def _select_detailed(summary: Summary) -> list[Finding]:
    issues = summary.new_issues
    findings = [finding for issue in issues for finding in issue.findings]
    if len(findings) <= MAX_DETAILED_FINDINGS or all(finding.is_from_user_model for finding in findings):
        return findings
    leading_findings = [issue.findings[0] for issue in issues]
    if len(issues) <= MAX_DETAILED_FINDINGS:
        return leading_findings
    if not get_target_spec(summary.target).is_user_pass:
        return []
    # The author of a pass needs its tracebacks, although a wrong value ranks higher.
    return [
        finding for index, finding in enumerate(leading_findings) if index < MAX_DETAILED_FINDINGS or finding.traceback
    ]


def _format_finding(finding: Finding, campaign_directory: Path) -> list[Line]:
    detail = truncate_text(" ".join(finding.detail.split()), MAX_DETAIL_LENGTH)
    fields = {
        "severity": get_severity(finding),
        "symptom": f"{finding.symptom}: {detail}",
        "culprit": finding.culprit_description,
        "fails only when": "; ".join(finding.conditions),
        "compared": finding.baseline,
        "tolerated without --strict": finding.excuse,
        f"the {'unoptimized CPU result' if finding.provider else 'reference'} agrees with": finding.reference,
        "workaround": format_workaround(finding) if finding.is_from_user_model else "",
    }
    lines = [Line(""), Line(finding.id, "bold red")]
    lines += [Line(f"  {label}: {text}") for label, text in fields.items() if text]
    lines += _format_block("traceback", finding.traceback, "dim")
    lines += _format_block("program" if finding.shrunk else "program (not shrunk)", finding.program, "cyan")
    return [*lines, Line(f"  replay: {format_replay_command(finding, campaign_directory)}")]


def _format_block(label: str, text: str, style: str) -> list[Line]:
    return [Line(f"  {label}:"), *(Line(f"    {line}", style) for line in text.splitlines())] if text else []


def _format_statistics(summary: Summary, show_passes: bool) -> list[Line]:
    counters = {
        "Expected fusions that did not happen": summary.missed_fusions,
        "Tolerated": summary.tolerated,
        "Rejected": summary.rejected,
    }
    lines = [Line(f"{title}: {_format_counter(counter)}") for title, counter in counters.items() if counter]
    if not show_passes:
        return lines
    lines[:0] = [Line(text) for text in describe_coverage(summary, MAX_LISTED_ENTRIES)]
    if summary.never_fired:
        style = "bold yellow" if get_target_spec(summary.target).is_user_pass else "dim"
        lines.insert(0, Line(f"Never fired: {', '.join(summary.never_fired)}", style))
    if summary.passes:
        fired = f"{len(summary.passes)} of {len(summary.all_passes)}"
        rewrites = f"; {format_count(len(summary.rewrites), 'distinct rewrite')} sampled" if summary.rewrites else ""
        lines.insert(0, Line(f"Passes fired: {fired} ({_format_counter(summary.passes)}){rewrites}"))
    return lines


def _format_counter(counter: Counter[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in counter.most_common())


def _format_issues(summary: Summary, campaign_directory: Path, line_count: int) -> list[Line]:
    issues = summary.new_issues
    if not issues:
        return []
    # An empty line, the header, the count and the replay command take four lines.
    shown_issues = issues[: max(line_count - 4, 1)]
    key_width = min(max(len(issue.key) for issue in shown_issues), MAX_ISSUE_KEY_WIDTH)
    lines = [Line(""), Line(f"Severity  {'Issue':{key_width}}  Findings   Hits  Example", "bold")]
    for issue in shown_issues:
        counts = f"{len(issue.findings):8,}  {issue.hit_count:5,}"
        text = (
            f"{issue.severity:8}  {truncate_text(issue.key, key_width):{key_width}}  {counts}  {_format_example(issue)}"
        )
        lines.append(Line(text, SEVERITY_STYLES[issue.severity]))
    omitted = f" The report has {len(issues) - len(shown_issues)} more." if shown_issues != issues else ""
    lines.append(Line(f"{summary.issue_counts}.{omitted}"))
    if not _select_detailed(summary):
        command = format_replay_command(issues[0].findings[0], campaign_directory)
        lines.append(Line(f"Replay the first: {command}", is_truncatable=False))
    return lines


def _format_example(issue: Issue) -> str:
    finding = issue.findings[0]
    baseline = f"({finding.baseline}) " if finding.baseline else ""
    conditions = f" when {'; '.join(finding.conditions)}" if finding.conditions else ""
    return f"{baseline}{', '.join(finding.operators)}{conditions}"


def _format_known_findings(summary: Summary) -> list[Line]:
    known = [finding for issue in summary.known_issues for finding in issue.findings]
    lines = _format_entries("known", [f"{finding.id}: {finding.title}" for finding in known], "yellow")
    lines += _format_entries("fixed", [f"{key}: {text}" for key, text in summary.fixed.items()], "green")
    return [*lines, *map(Line, summary.notes)]


def _format_entries(status: str, entries: Sequence[str], style: str) -> list[Line]:
    if len(entries) > MAX_LISTED_ENTRIES:
        return [Line(f"{format_count(len(entries), f'{status} finding')}: see the report.", style)]
    return [Line(f"{status} {entry}", style) for entry in entries]
