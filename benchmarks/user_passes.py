"""Measure the CPU time in which a default campaign catches the fault of each pass in tests/support/user_passes.

Usage: python benchmarks/user_passes.py [--sound] [--seed N] [--cpu-seconds N] [NAME OR TARGET...]
"""

import argparse
import contextlib
import shlex
import signal
import subprocess
import sys
import time

import psutil
from harness import ROOT, CommandResult, create_temporary_directory

DIRECTORY = ROOT / "tests" / "support" / "user_passes"
NAMES_BY_FILE = {
    "rules.py": ("leaky_relu", "softmax", "roll", "gate"),
    "ir_fusions.py": ("cumsum", "patch", "box_filter", "masked_mean"),
    "proto_fusions.py": ("elu", "top_one", "resize"),
}
POLL_SECONDS = 1.0


def list_targets(variant: str) -> dict[str, str]:
    targets = {name: f"{DIRECTORY / file}:{name}_{variant}" for file, names in NAMES_BY_FILE.items() for name in names}
    command = shlex.join([sys.executable, str(DIRECTORY / "trilu_command.py"), variant])
    return targets | {"trilu": f"command:{command} {{input}} {{output}}"}


def measure_cpu_seconds(process: psutil.Process) -> float:
    """Return the user and system time of `process` and its descendants, including those that have exited."""
    total = 0.0
    with contextlib.suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            total += sum(member.cpu_times()[:4])
    return total


def run_campaign(target: str, seed: int, max_cpu_seconds: float) -> CommandResult:
    """Run until the first finding or `max_cpu_seconds`. The `seconds` of the result are CPU seconds."""
    result = CommandResult(create_temporary_directory() / "out")
    options = ["--seed", seed, "--jobs", 1, "--max-findings", 1, "--max-time", "1h", "--out", result.output_directory]
    command = [sys.executable, "-m", "fusefuzz", "run", "--target", target, *map(str, options)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None and result.seconds < max_cpu_seconds:
        result.seconds = max(result.seconds, measure_cpu_seconds(process))
        time.sleep(POLL_SECONDS)
    if process.poll() is None:
        process.send_signal(signal.SIGINT)
    result.exit_status = process.wait()
    return result


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*")
    parser.add_argument("--sound", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu-seconds", type=float, default=30)
    arguments = parser.parse_args()
    targets = list_targets("sound" if arguments.sound else "faulty")
    for name in arguments.names or targets:
        result = run_campaign(targets.get(name, name), arguments.seed, arguments.cpu_seconds)
        summary, ids = result.summary, [finding["id"] for finding in result.findings]
        counts = f"{summary['programs']} programs, fired on {summary['passes']}"
        print(f"{name}: {result.seconds:.0f} CPU s, {counts}: {ids[0] if ids else 'no finding'}", flush=True)


if __name__ == "__main__":
    main()
