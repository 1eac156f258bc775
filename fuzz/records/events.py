"""The events that a campaign, a check or a merge yields to the reports."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .finding import Finding, Reproducer
from .summary import Summary


@dataclass(frozen=True)
class Event:
    # The state at the time of the event.
    summary: Summary


@dataclass(frozen=True)
class Started(Event):
    """The first event. The configuration is valid and the target has loaded."""


@dataclass(frozen=True)
class ProgressUpdated(Event):
    """The counts have changed, or time has passed."""


@dataclass(frozen=True)
class FindingReported(Event):
    """The first hit of a finding."""

    finding: Finding
    # A path is the directory of a stored finding, whose files are copied.
    reproducer: Reproducer | Path


@dataclass(frozen=True)
class DifferenceTolerated(Event):
    """The first example of a tolerance reason."""

    reason: str
    # A path is the directory of a stored example, whose files are copied.
    reproducer: Reproducer | Path
    # The content of example.json, if there is one.
    metadata: dict[str, Any] | None = None


@dataclass(frozen=True)
class UnfusedCrashFound(Event):
    """The first example of a distinct crash without optimization. The other fields are as in `DifferenceTolerated`."""

    name: str
    reproducer: Reproducer | Path
    metadata: dict[str, Any] | None = None


@dataclass(frozen=True)
class Finished(Event):
    """The last event, with the final summary."""
