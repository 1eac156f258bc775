"""Writes the events of a campaign to its directory. Every write is atomic, so a kill loses no reported finding."""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ..programs.errors import UsageError
from ..records.events import DifferenceTolerated, Event, FindingReported, Started, UnfusedCrashFound
from ..records.finding import Finding
from ..records.issue import get_issue_key, get_severity
from ..records.summary import Summary
from .atomic_files import Files, convert_write_errors, list_files, write_directory_atomically, write_file_atomically
from .documents import render_documents
from .reproducer import create_finding_files, create_test_case_files

DEFAULT_PARENT_DIRECTORY = Path("fusefuzz-out")
# A directory that contains one of these belongs to another campaign.
RESULT_NAMES = ("summary.json", "findings")
# The maximum age of the counts in the summary.json of a killed campaign.
SAVE_INTERVAL_SECONDS = 2.0


class OutputDirectory:
    """Nothing is created before the `Started` event. Without `path`, a new directory is chosen then."""

    def __init__(self, path: Path | None) -> None:
        if path and any((path / name).exists() for name in RESULT_NAMES):
            raise _create_in_use_error(path)
        self.path = path or DEFAULT_PARENT_DIRECTORY
        # That of the latest event.
        self.summary: Summary | None = None
        self._needs_unique_name = path is None
        self._save_time = 0.0
        # By id, the record in each finding.json.
        self._saved_findings: dict[str, Finding] = {}

    def handle_event(self, event: Event) -> None:
        with convert_write_errors(self.path):
            if isinstance(event, Started):
                self._create_directory()
            self.summary = event.summary
            match event:
                case Started():
                    self._save_summary(event.summary)
                case FindingReported():
                    self._save_finding(event)
                case DifferenceTolerated():
                    self._save_example(event, self.path / "tolerated" / event.reason)
                case UnfusedCrashFound():
                    self._save_example(event, self.path / "crashes-unfused" / event.name)
                case _ if time.monotonic() - self._save_time > SAVE_INTERVAL_SECONDS:
                    self._save_summary(event.summary)

    def close(self) -> None:
        """Write the final hit counts and every report, if the campaign has started."""
        if not self.summary:
            return
        with convert_write_errors(self.path):
            self.summary = self._save_summary(self.summary)
            for finding in self.summary.findings:
                if finding != self._saved_findings[finding.id]:
                    path = self.path / "findings" / finding.id / "finding.json"
                    write_file_atomically(path, _encode_finding(finding))
            for name, content in render_documents(self.summary, self.path).items():
                write_file_atomically(self.path / name, content)

    def _create_directory(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        if self._needs_unique_name:
            self.path /= Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=self.path)).name
            self.path.chmod(self.path.parent.stat().st_mode)
        try:
            # This succeeds for only one of two campaigns that start at the same time.
            (self.path / "findings").mkdir()
        except FileExistsError:
            raise _create_in_use_error(self.path) from None

    def _save_finding(self, event: FindingReported) -> None:
        finding, reproducer = event.finding, event.reproducer
        directory = self.path / "findings" / finding.id
        files = (
            list_files(reproducer)
            if isinstance(reproducer, Path)
            else create_finding_files(finding, reproducer, directory)
        )
        record = {"finding.json": _encode_finding(finding)}
        write_directory_atomically(directory, {**files, **record}, self.path)
        self._saved_findings[finding.id] = finding
        # The summary of a merge lists all findings from the start, and is saved only after the last one.
        if len(self._saved_findings) == len(event.summary.findings):
            self._save_summary(event.summary)

    def _save_example(self, event: DifferenceTolerated | UnfusedCrashFound, directory: Path) -> None:
        reproducer = event.reproducer
        files: Files = (
            {**list_files(reproducer)} if isinstance(reproducer, Path) else create_test_case_files(reproducer)
        )
        if event.metadata:
            files["example.json"] = json.dumps(event.metadata, indent=1).encode()
        write_directory_atomically(directory, files, self.path)

    def _save_summary(self, summary: Summary) -> Summary:
        """Write and return `summary` without the findings that are not on disk."""
        summary = replace(
            summary, findings=[finding for finding in summary.findings if finding.id in self._saved_findings]
        )
        write_file_atomically(self.path / "summary.json", encode_json(summary.to_json()))
        self._save_time = time.monotonic()
        return summary


def encode_json(document: dict[str, Any]) -> bytes:
    """Write one top-level key per line, which is readable and several times faster than full indentation."""
    lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in document.items())
    return f"{{\n{lines}\n}}\n".encode()


def _encode_finding(finding: Finding) -> bytes:
    return encode_json(replace(finding, severity=get_severity(finding), issue=get_issue_key(finding)).to_json())


def _create_in_use_error(path: Path) -> UsageError:
    return UsageError(f"{path} already contains results, which are never overwritten. Choose another --out.")
