"""Measure memory, disk use and throughput over a long campaign.

Usage: python benchmarks/soak.py [MINUTES] [OUTPUT_DIRECTORY] [OPTIONS OF RUN...]
"""

import contextlib
import sys
from dataclasses import dataclass
from pathlib import Path

from harness import MB, CommandResult, run_fusefuzz

DEFAULT_MINUTES, INTERVAL_COUNT = 30, 6
# Each interval is reported this much before its end, or the campaign would exit before the last one.
LEAD_SECONDS = 3


@dataclass
class IntervalReporter:
    interval_seconds: float
    reported_count: int = 0
    peak_bytes: int = 0
    previous_seconds: float = 0.0
    previous_programs: int = 0

    def record_sample(self, result: CommandResult, process_bytes: int) -> None:
        self.peak_bytes = max(self.peak_bytes, process_bytes)
        if result.seconds >= self.interval_seconds * (self.reported_count + 1) - LEAD_SECONDS:
            # The campaign replaces files while they are measured; the next sample tries again.
            with contextlib.suppress(OSError):
                self._print_interval(result)

    def _print_interval(self, result: CommandResult) -> None:
        summary = result.summary
        disk_bytes = sum(path.stat().st_size for path in result.output_directory.rglob("*") if path.is_file())
        rate = (summary["programs"] - self.previous_programs) / (summary["seconds"] - self.previous_seconds)
        print(
            f"{result.seconds / 60:.0f} min: {rate:.0f} programs/s, {self.peak_bytes / MB:.0f} MB per process, "
            f"{len(summary['findings'])} findings in {disk_bytes / MB:.1f} MB",
            flush=True,
        )
        self.previous_seconds, self.previous_programs = summary["seconds"], summary["programs"]
        self.reported_count += 1
        self.peak_bytes = 0


def main(minutes: float, output_directory: Path | None, options: list[str]) -> None:
    reporter = IntervalReporter(minutes * 60 / INTERVAL_COUNT)
    arguments = ("run", "--max-time", f"{minutes}m", *options)
    result = run_fusefuzz(
        *arguments, output_directory=output_directory, sample_memory=True, on_sample=reporter.record_sample
    )
    if result.exit_status > 1:
        sys.exit(result.output)
    print(f"ended {result.seconds - minutes * 60:.1f} s after --max-time")


if __name__ == "__main__":
    main(
        float(sys.argv[1]) if sys.argv[1:] else DEFAULT_MINUTES,
        Path(sys.argv[2]) if sys.argv[2:] else None,
        sys.argv[3:],
    )
