"""Renders summary.md, junit.xml and report.html from one Summary."""

from pathlib import Path
from typing import Any

from ..records.finding import Finding
from ..records.issue import get_issue_key, get_severity
from ..records.summary import Summary, format_count
from ..targets.registry import get_target_spec
from .coverage_text import describe_coverage
from .render import format_workaround, render_template
from .replay_command import format_replay_command

DOCUMENT_NAMES = ("summary.md", "junit.xml", "report.html")


def render_documents(summary: Summary, campaign_directory: Path) -> dict[str, bytes]:
    issues = [*summary.new_issues, *summary.known_issues]
    rows = [_create_row(finding, campaign_directory) for issue in issues for finding in issue.findings]
    rows += [
        {"id": finding_id, "status": "fixed", "title": title, "subtitle": f"{finding_id} no longer fails."}
        for finding_id, title in summary.fixed.items()
    ]
    variables = {
        "summary": summary,
        "spec": get_target_spec(summary.target),
        "campaign_directory": campaign_directory,
        "issues": issues,
        "rows": rows,
        "failing_ids": {finding.id for finding in summary.failing_findings},
        "format_count": format_count,
    }
    return {
        name: render_template(name, coverage_lines=describe_coverage(summary), **variables) for name in DOCUMENT_NAMES
    }


def _create_row(finding: Finding, campaign_directory: Path) -> dict[str, Any]:
    """Return the data of one finding for the script in report.html."""
    size = format_count(finding.nodes, "node") + ("" if finding.shrunk else " (not shrunk)")
    subtitle_parts = [finding.id, size]
    if finding.baseline:
        subtitle_parts.append(finding.baseline)
    if finding.reference:
        subtitle_parts.append(f"the reference agrees with: {finding.reference}")
    if finding.is_from_user_model and (workaround := format_workaround(finding)):
        subtitle_parts.append(f"workaround: {workaround}")
    elements = finding.difference.elements if finding.difference else []
    return {
        "id": finding.id,
        "status": "known" if finding.known else "new",
        "severity": get_severity(finding),
        "issue": get_issue_key(finding),
        "culprit": finding.culprit,
        "title": finding.title,
        "subtitle": " · ".join(subtitle_parts),
        "symptom": finding.symptom,
        "detail": "\n\n".join(filter(None, [finding.detail, finding.traceback])),
        "elementHeaders": ["Element", "Unfused", "Reference" if finding.is_kernel_bug else "Fused"],
        "elements": [[element.index, element.unfused, element.fused] for element in elements],
        "program": finding.program,
        "graph": finding.graph,
        "optimizedGraph": finding.optimized_graph,
        "seconds": finding.seconds,
        "replayCommand": format_replay_command(finding, campaign_directory),
    }
