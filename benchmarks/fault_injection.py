"""Verify that a default campaign catches each injected fault, and gives no finding for the sound variants.

Usage: python benchmarks/fault_injection.py [SUBSTRING OF A FAULT'S NAME...]
"""

import runpy
import statistics
import sys

from harness import FUSION_PASSES

from fusefuzz import UsageError, run_campaign

FAULT_TIMEOUT_SECONDS, SOUND_CAMPAIGN_SECONDS = 45, 90


def load_fault_names() -> list[str]:
    sys.path.append(str(FUSION_PASSES.parent))
    return list(runpy.run_path(FUSION_PASSES)["MUTANTS"])


def measure_detection_seconds(fault_name: str) -> float | None:
    """Return the time to the first finding, or None if the fault is missed."""
    try:
        summary = run_campaign(f"{FUSION_PASSES}:{fault_name}", seed=0, max_time=FAULT_TIMEOUT_SECONDS, max_findings=1)
    except UsageError as error:
        print(f"{fault_name}: MISSED: {error}", flush=True)
        return None
    if not summary.findings:
        print(f"{fault_name}: MISSED", flush=True)
        return None
    finding = summary.findings[0]
    print(f"{finding.seconds:.1f} s: {finding.title}", flush=True)
    return finding.seconds


def print_sound_campaign() -> None:
    summary = run_campaign(f"{FUSION_PASSES}:SOUND_PASSES", seed=0, max_time=SOUND_CAMPAIGN_SECONDS)
    rarest = min(summary.all_passes, key=summary.passes.__getitem__)
    print(f"the {len(summary.all_passes)} sound variants, as one pipeline: {summary.headline}")
    print(f"the rarest, {rarest}, fired on {summary.passes[rarest]} programs")
    for finding in summary.findings:
        print(finding.title, finding.seed)


def main(substrings: list[str]) -> None:
    names = [name for name in load_fault_names() if not substrings or any(text in name for text in substrings)]
    times = [seconds for seconds in map(measure_detection_seconds, names) if seconds is not None]
    print(f"caught {len(times)} of {len(names)}; median {statistics.median(times):.1f} s, slowest {max(times):.1f} s")
    if not substrings:
        print_sound_campaign()


if __name__ == "__main__":
    main(sys.argv[1:])
