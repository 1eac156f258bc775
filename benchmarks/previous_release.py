"""Compares discovery with that of the previous release, which is installed from the git history of the checkout."""

import functools
import statistics
import subprocess
import sys
from pathlib import Path

from fault_injection import FAULT_TIMEOUT_SECONDS, load_fault_names
from harness import FUSION_PASSES, ROOT, CommandResult, create_temporary_directory, pin_to_one_core, run_fusefuzz

COMMIT = "2ada7fe"
CAMPAIGN_SECONDS, PREVIOUS_CAMPAIGN_SECONDS = 60, 180


@functools.cache
def install_previous_release() -> Path:
    """Return its directory. Both releases use the dependencies of this environment."""
    directory, source = create_temporary_directory(), f"git+{ROOT.resolve().as_uri()}@{COMMIT}"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", directory, source], check=True
    )
    return directory


def get_pair_times(result: CommandResult) -> list[float]:
    """Return the time at which each distinct pair of culprit and symptom was first found, in ascending order."""
    times = {}
    for finding in sorted(result.findings, key=lambda finding: finding["seconds"]):
        if finding["culprit"]:
            times.setdefault((*finding["culprit"], finding["symptom"]), finding["seconds"])
    return list(times.values())


@pin_to_one_core()
def print_discovery() -> None:
    arguments = ("run", "--seed", 2, "--jobs", 1, "--max-time")
    previous = run_fusefuzz(*arguments, PREVIOUS_CAMPAIGN_SECONDS, package_directory=install_previous_release())
    current = run_fusefuzz(*arguments, CAMPAIGN_SECONDS)
    pair_count, previous_times = len(get_pair_times(current)), get_pair_times(previous)
    equal_time_count = sum(seconds <= current.summary["seconds"] for seconds in previous_times)
    print(
        f"pairs of culprit and symptom: {pair_count} in {CAMPAIGN_SECONDS} s; {COMMIT} has {equal_time_count} by then "
        f"and {len(previous_times)} in {PREVIOUS_CAMPAIGN_SECONDS} s: {pair_count / len(previous_times):.2f}x\n"
        f"findings: {len(current.findings)} in {current.summary['programs']:,} programs; "
        f"{COMMIT} has {len(previous.findings)} in {previous.summary['programs']:,}"
    )


def measure_detection_seconds(fault_name: str, package_directory: Path | None) -> float:
    """Return the duration of the command, or infinity if it misses the fault."""
    options = ("--seed", 0, "--jobs", 1, "--max-findings", 1, "--max-time", FAULT_TIMEOUT_SECONDS)
    target = f"{FUSION_PASSES}:{fault_name}"
    result = run_fusefuzz("run", "--target", target, *options, package_directory=package_directory)
    return result.seconds if result.exit_status == 1 else float("inf")


@pin_to_one_core()
def print_fault_detection() -> None:
    releases = {COMMIT: install_previous_release(), "this checkout": None}
    # The releases alternate, because the speed of a shared machine drifts.
    times = {name: [measure_detection_seconds(name, path) for path in releases.values()] for name in load_fault_names()}
    medians = []
    for release, release_times in zip(releases, zip(*times.values())):
        missed = [name for name, seconds in zip(times, release_times) if seconds == float("inf")]
        medians.append(statistics.median(release_times))
        print(f"{release}: median {medians[-1]:.1f} s, slowest {max(release_times):.1f} s, missed {missed}")
    print(f"time to catch {len(times)} injected faults: {medians[1] / medians[0]:.2f}x that of {COMMIT}")
