"""Merges several campaign directories into one."""

from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ..programs.errors import UsageError
from ..records.events import DifferenceTolerated, Event, FindingReported, Finished, Started, UnfusedCrashFound
from ..records.finding import Finding
from ..records.issue import Severity
from ..records.summary import Summary
from .readers import read_campaign


class StoredCampaign(NamedTuple):
    directory: Path
    summary: Summary
    finding_directories: list[Path]


def stream_merge(directories: Sequence[Path], fail_on: Severity = Severity.LOW) -> Generator[Event]:
    campaigns = [StoredCampaign(directory, *read_campaign(directory)) for directory in dict.fromkeys(directories)]
    _validate_same_target(campaigns)
    first_summary = campaigns[0].summary
    # Largest first, so that a campaign which is already part of a merged input is recognized as a duplicate.
    campaigns.sort(
        key=lambda campaign: (
            -len(campaign.summary.campaigns),
            -campaign.summary.programs,
            not campaign.summary.complete,
        )
    )

    counted_tokens: set[str] = set()
    distinct_summaries, incomplete_directories = [], []
    findings: dict[str, tuple[Finding, Path]] = {}
    examples: dict[str, Path] = {}
    crash_examples: dict[str, Path] = {}
    for campaign in campaigns:
        is_duplicate = _is_duplicate(campaign, counted_tokens)
        if not is_duplicate:
            counted_tokens.update(campaign.summary.campaigns)
            distinct_summaries.append(campaign.summary)
            if not campaign.summary.complete:
                incomplete_directories.append(str(campaign.directory))
        for finding, directory in zip(campaign.summary.findings, campaign.finding_directories):
            if finding.id not in findings:
                findings[finding.id] = finding, directory
            elif not is_duplicate:
                findings[finding.id] = _merge_findings(findings[finding.id], (finding, directory))
        for directory in (campaign.directory / "tolerated").glob("*"):
            examples.setdefault(directory.name, directory)
        for directory in (campaign.directory / "crashes-unfused").glob("*"):
            crash_examples.setdefault(directory.name, directory)

    summary = _merge_summaries(first_summary, distinct_summaries, [finding for finding, _ in findings.values()])
    summary = replace(summary, fail_on=fail_on)
    # A killed campaign may have lost failures that awaited triage, so its lack of findings shows nothing.
    if incomplete_directories and not summary.exit_status:
        names = ", ".join(incomplete_directories)
        summary = replace(summary, problem=f"The result is incomplete: the campaign was interrupted in {names}.")
    yield Started(summary)
    for finding, directory in findings.values():
        yield FindingReported(summary, finding, directory)
    for reason, directory in examples.items():
        yield DifferenceTolerated(summary, reason, directory)
    for name, directory in crash_examples.items():
        yield UnfusedCrashFound(summary, name, directory)
    yield Finished(summary)


def _validate_same_target(campaigns: Sequence[StoredCampaign]) -> None:
    first = campaigns[0]
    for directory, summary, _ in campaigns:
        if (summary.target, summary.target_version) != (first.summary.target, first.summary.target_version):
            raise UsageError(
                f"Cannot merge campaigns of different targets or versions: {first.directory} tested "
                f"{first.summary.target} {first.summary.target_version}, and {directory} tested "
                f"{summary.target} {summary.target_version}."
            )
        if summary.provider != first.summary.provider:
            raise UsageError(
                f"Cannot merge campaigns of different providers: {first.directory} ran on "
                f"{first.summary.provider or 'the CPU'}, and {directory} on {summary.provider or 'the CPU'}."
            )


def _is_duplicate(campaign: StoredCampaign, counted_tokens: set[str]) -> bool:
    shared_tokens = counted_tokens.intersection(campaign.summary.campaigns)
    if shared_tokens and len(shared_tokens) < len(campaign.summary.campaigns):
        raise UsageError(
            f"{campaign.directory} is a merge that shares only some of its campaigns with another input. "
            "Merge the original campaign directories instead."
        )
    return bool(shared_tokens)


def _merge_findings(first: tuple[Finding, Path], second: tuple[Finding, Path]) -> tuple[Finding, Path]:
    """Keep the smaller reproducer of two findings with the same id."""
    smaller, directory = min(first, second, key=lambda pair: (not pair[0].shrunk, pair[0].nodes))
    left, right = first[0], second[0]
    hits, known, seconds = left.hits + right.hits, left.known and right.known, min(left.seconds, right.seconds)
    return replace(smaller, hits=hits, known=known, seconds=seconds), directory


def _merge_summaries(first: Summary, summaries: Sequence[Summary], findings: list[Finding]) -> Summary:
    """The target and the versions are taken from `first`."""
    seeds = {summary.seed for summary in summaries}
    still_failing = _join_distinct(summary.still_failing for summary in summaries)
    failing_ids = {*still_failing, *(finding.id for finding in findings)}
    # A new finding that is listed in `still_failing` is a regression, unless the two come from different campaigns.
    regression_ids = {finding.id for summary in summaries for finding in summary.regressions}
    other_new_ids = {finding.id for finding in findings if not finding.known} - regression_ids
    fixed = {finding_id: text for summary in summaries for finding_id, text in summary.fixed.items()}
    problems = [summary.problem for summary in summaries if summary.problem]
    if not any(summary.programs for summary in summaries):
        problems.append("No program was compared.")
    merged = Summary(
        target=first.target,
        target_version=first.target_version,
        runtime_version=first.runtime_version,
        provider=first.provider,
        baseline_version=", ".join(sorted({summary.baseline_version for summary in summaries} - {""})),
        seed=seeds.pop() if len(seeds) == 1 else None,
        complete=all(summary.complete for summary in summaries),
        seconds=sum(summary.seconds for summary in summaries),
        findings=findings,
        all_passes=_join_distinct(summary.all_passes for summary in summaries),
        fixed={finding_id: text for finding_id, text in fixed.items() if finding_id not in failing_ids},
        still_failing=[finding_id for finding_id in still_failing if finding_id not in other_new_ids],
        not_rechecked=_join_distinct(summary.not_rechecked for summary in summaries),
        missing_reproducers=_join_distinct(summary.missing_reproducers for summary in summaries),
        problem=problems[0] if problems else "",
        campaigns=sorted(_join_distinct(summary.campaigns for summary in summaries)),
        fusefuzz_version=first.fusefuzz_version,
    )
    for summary in summaries:
        merged = merged.add_counts(summary)
    return merged


def _join_distinct(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(item for items in lists for item in items))
