"""Prints progress and results to the terminal."""

import contextlib
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from ..records.events import Event, FindingReported, ProgressUpdated, Started
from ..records.replay_result import ReplayResult, ReplayStatus, Trend, classify_trend
from ..records.summary import Summary
from ..targets.registry import get_target_spec
from .render import replace_control_characters
from .terminal_summary import MAX_DETAIL_LENGTH, format_details, format_screen, truncate_text

REFRESH_INTERVAL_SECONDS = 0.1
# For output that is not a terminal: often enough that a CI job does not appear stuck, and short for a nightly log.
LOG_INTERVAL_SECONDS = 10.0
STAGE_POLL_INTERVAL_SECONDS = 1.0
# Rich treats a full bar as finished, and stops its clock.
MAX_PROGRESS_FRACTION = 0.999
# The width of the final screen if the output is not a terminal.
LOG_LINE_WIDTH = 160
REPLAY_COLUMN_WIDTH = 16
REPLAY_STYLES = {
    ReplayStatus.STILL_FAILS: "red",
    ReplayStatus.FIXED: "green",
    ReplayStatus.NOT_REPRODUCED: "yellow",
    ReplayStatus.ERROR: "yellow",
}
TREND_STYLES = {Trend.REGRESSION: "bold red", Trend.FIXED: "green"}


class Terminal:
    def __init__(
        self,
        max_seconds: float | None = None,
        max_programs: int | None = None,
        *,
        is_campaign: bool = True,
        use_stderr: bool = False,
    ) -> None:
        """The limits scale the progress bar. Only a campaign prints its progress, new findings and pass counts."""
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=use_stderr)
        self._max_seconds, self._max_programs = max_seconds or math.inf, max_programs or math.inf
        self._is_campaign = is_campaign
        columns = (BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}"))
        # There is no refresh thread, because workers are forked while the bar is displayed.
        self._progress_bar = Progress(
            *columns, console=self._console, auto_refresh=False, transient=True, disable=not self._console.is_terminal
        )
        self._progress_task = self._progress_bar.add_task("", total=1)
        self._refresh_time, self._is_progress_stopped = time.monotonic(), False

    def print_message(self, text: str, style: str = "") -> None:
        self._console.print(Text(replace_control_characters(text), style))

    def handle_event(self, event: Event) -> None:
        match event:
            case Started(summary):
                self.print_message(_format_header(summary), "bold")
            case FindingReported(finding=finding) if self._is_campaign and not finding.known:
                self.print_message(f"found {finding.id}: {finding.title}", "red")
            case ProgressUpdated(summary) if self._is_campaign:
                rate = summary.programs / max(summary.seconds, 1e-3)
                self._show_progress(
                    f"{summary.programs:,} programs, {rate:,.0f}/s, {len(summary.findings)} findings",
                    max(summary.seconds / self._max_seconds, summary.programs / self._max_programs),
                )

    @contextlib.contextmanager
    def show_stages(self) -> Iterator[Callable[[str], None]]:
        """Yield a function that sets the current stage. A thread displays it, because one stage can take long."""
        current_stage, finished = deque(["reading the model"], maxlen=1), threading.Event()

        def refresh_periodically() -> None:
            while not finished.wait(STAGE_POLL_INTERVAL_SECONDS) and not self._is_progress_stopped:
                self._show_progress(current_stage[-1])

        threading.Thread(target=refresh_periodically, daemon=True).start()
        try:
            yield current_stage.append
        finally:
            finished.set()

    def stop_progress(self) -> None:
        self._is_progress_stopped = True
        if self._progress_bar.live.is_started:
            self._progress_bar.stop()

    def print_summary(self, summary: Summary, campaign_directory: Path) -> None:
        for line in format_details(summary, campaign_directory):
            self.print_message(line.text, line.style)
        width = self._console.width if self._console.is_terminal else LOG_LINE_WIDTH
        for line in format_screen(summary, campaign_directory, show_passes=self._is_campaign):
            self.print_message(truncate_text(line.text, width) if line.is_truncatable else line.text, line.style)

    def print_replay_results(
        self, row_names: Sequence[str], versions: Sequence[str], columns: Sequence[Sequence[ReplayResult]]
    ) -> None:
        """There is one column and one version for each interpreter. The version of the default interpreter is ""."""
        if len(columns) > 1:
            table = Table("finding", *(Column(Text(version)) for version in versions), "trend", box=None)
            for name, results in zip(row_names, zip(*columns)):
                cells = [Text(result.status, REPLAY_STYLES[result.status]) for result in results]
                trend = classify_trend(versions, results)
                table.add_row(Text(replace_control_characters(name)), *cells, Text(trend, TREND_STYLES.get(trend, "")))
            table_width = max(map(len, row_names), default=0) + REPLAY_COLUMN_WIDTH * (len(columns) + 1) + 2
            self._console.width = max(self._console.width, table_width)
            self._console.print(table)
        for version, column in zip(versions, columns):
            for name, result in zip(row_names, column):
                if len(columns) == 1 or result.status == ReplayStatus.ERROR:
                    status = f"{result.status} on {version}" if version else result.status
                    detail = f" ({truncate_text(result.detail, MAX_DETAIL_LENGTH)})" if result.detail else ""
                    self.print_message(f"{status}: {name}{detail}", REPLAY_STYLES[result.status])
        if not row_names:
            self.print_message("There are no findings to replay.")

    def _show_progress(self, text: str, fraction: float = 0.0) -> None:
        now, is_interactive = time.monotonic(), self._console.is_terminal
        if now - self._refresh_time < (REFRESH_INTERVAL_SECONDS if is_interactive else LOG_INTERVAL_SECONDS):
            return
        self._refresh_time = now
        if is_interactive:
            self._progress_bar.start()
            completed = min(fraction, MAX_PROGRESS_FRACTION)
            self._progress_bar.update(self._progress_task, description=text, completed=completed, refresh=True)
        else:
            self.print_message(text)


def _format_header(summary: Summary) -> str:
    spec = get_target_spec(summary.target)
    target_parts = [summary.target, summary.target_version, spec.precision_note]
    if not spec.is_baseline_runtime:
        target_parts.append(f"against unoptimized onnxruntime {summary.runtime_version}")
    if summary.provider:
        target_parts.append(f"on {summary.provider}")
    seed = "" if summary.seed is None else f"seed {summary.seed}, "
    return f"{seed}fusefuzz {summary.fusefuzz_version}, {' '.join(filter(None, target_parts))}"
