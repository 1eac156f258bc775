"""Measure what a default campaign finds: passes fired, findings, and their size.

Usage: python benchmarks/discovery.py [DURATION] [OPTIONS OF RUN...]
"""

import statistics
import sys

from harness import CommandResult, run_fusefuzz

SEEDS = (501, 502)
SHORT_CAMPAIGN_PROGRAMS = 5000
# The length of a default campaign.
EARLY_SECONDS = 30


def print_campaign(result: CommandResult) -> None:
    summary, findings = result.summary, result.findings
    rejected_count, traced_count = (sum(summary[key].values()) for key in ("rejected", "watched"))
    rejected_share = rejected_count / (rejected_count + summary["programs"])
    times = [finding["seconds"] for finding in findings]
    early_count = sum(seconds < EARLY_SECONDS for seconds in times)
    print(f"seed {summary['seed']}: {summary['programs']:,} programs; {rejected_share:.1%} rejected")
    print(f"  fired a pass that their family targets: {sum(summary['on_aim'].values()) / traced_count:.1%}")
    print(f"  {len(findings)} findings, the first at {min(times):.1f} s, {early_count} in {EARLY_SECONDS} s")
    print(f"  pairs of culprit and symptom: {len({(*finding['culprit'], finding['symptom']) for finding in findings})}")
    print(f"  median nodes: {statistics.median(finding['nodes'] for finding in findings)}", flush=True)


def main(duration: str, options: list[str]) -> None:
    summary = run_fusefuzz("run", "--seed", 1, "--max-programs", SHORT_CAMPAIGN_PROGRAMS, *options).summary
    print(f"passes fired in {summary['programs']:,} programs: {len(summary['passes'])} of {len(summary['all_passes'])}")
    for seed in SEEDS:
        print_campaign(run_fusefuzz("run", "--seed", seed, "--max-time", duration, *options))


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "10m", sys.argv[2:])
