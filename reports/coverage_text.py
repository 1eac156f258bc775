"""Describes what a campaign did not reach in a user pass, for the terminal and report.html."""

from collections.abc import Sequence
from itertools import groupby

from ..records.pass_coverage import CoveragePoint, PassCoverage, RuleCounts
from ..records.summary import Summary, format_count
from ..targets.registry import get_target_spec

NEXT_STEP = "Next step: give a small model that the pass rewrites with --around MODEL.onnx, or write a family."


def describe_coverage(summary: Summary, max_entries: int | None = None) -> list[str]:
    """Return lines of text. `max_entries` limits the number of rules, and that of conditions."""
    coverage, lines = summary.coverage, []
    rules = sorted(coverage.rules.items(), key=lambda entry: entry[1].rewrites)
    lines += [describe_rule(name, counts) for name, counts in rules[:max_entries]]
    if coverage.points:
        ratios = f"{_format_ratio(coverage.lines)} lines, {_format_ratio(coverage.branches)} branches"
        unreached = format_unreached_lines(coverage)
        lines.append(f"Coverage: {ratios}." + (f" Not reached: {unreached}" if unreached else ""))
    for point in coverage.list_missed_outcomes()[:max_entries]:
        lines.append(f"Never {str(point.outcome).lower()} at {point.location}: {point.source}")
    if has_never_fired(summary):
        if line := coverage.find_furthest_line():
            lines.append(f"Furthest line, in {format_count(line.count, 'program')}: {line.location}: {line.source}")
        lines.append(NEXT_STEP)
    return lines


def has_never_fired(summary: Summary) -> bool:
    """Only a campaign has a seed. A check of one model need not fire the pass."""
    is_campaign = summary.seed is not None
    return is_campaign and get_target_spec(summary.target).is_user_pass and not summary.passes and not summary.findings


def describe_rule(name: str, counts: RuleCounts) -> str:
    text = f"Rule {name}: matched {counts.matches:,}, rewrote {counts.rewrites:,}."
    if counts.declined:
        return f"{text} Declined: " + "; ".join(f"{reason} ({count:,})" for reason, count in counts.declined.items())
    if not counts.matches and counts.partial_node_count:
        return f"{text} The best match had {format_count(counts.partial_node_count, 'node')}: {counts.partial_reason}"
    return text


def format_unreached_lines(coverage: PassCoverage) -> str:
    """Return text such as "fusion.py:12-15, 30; helpers.py:7"."""
    ranges: dict[str, list[str]] = {}
    for (file, is_reached), group in groupby(coverage.lines, lambda point: (point.file, point.count > 0)):
        numbers = [point.line for point in group]
        if not is_reached:
            ranges.setdefault(file, []).append(f"{numbers[0]}-{numbers[-1]}" if numbers[1:] else str(numbers[0]))
    return "; ".join(f"{file}:{', '.join(texts)}" for file, texts in ranges.items())


def _format_ratio(points: Sequence[CoveragePoint]) -> str:
    return f"{sum(point.count > 0 for point in points)} of {len(points)}"
