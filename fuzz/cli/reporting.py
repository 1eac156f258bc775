"""Saves and prints the events of `run`, `check` and `merge`. The commands import this module on use."""

import contextlib
import dataclasses
from collections.abc import Generator

from msgspec.structs import replace

from ..programs.errors import UsageError
from ..records.events import Event
from ..records.issue import Severity
from ..reports.output_directory import OutputDirectory
from ..reports.terminal import Terminal


def report_events(events: Generator[Event], output: OutputDirectory, terminal: Terminal, fail_on: str) -> int:
    """Return the exit status. Each event is saved before it is printed, so that a printed finding exists on disk."""
    try:
        with contextlib.closing(events):
            for event in events:
                event = dataclasses.replace(event, summary=replace(event.summary, fail_on=Severity(fail_on)))
                output.handle_event(event)
                terminal.handle_event(event)
    finally:
        terminal.stop_progress()
        output.close()
    assert output.summary
    terminal.print_summary(output.summary, output.path)
    if output.summary.problem:
        raise UsageError(output.summary.problem)
    return output.summary.exit_status
