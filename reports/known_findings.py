"""The known-findings file, which users review and edit, and its directory of reproducers."""

import re
import tomllib
import zlib
from dataclasses import dataclass
from pathlib import Path

from ..programs.errors import UsageError
from .atomic_files import convert_write_errors, list_files, write_directory_atomically, write_file_atomically
from .readers import is_valid_id, read_campaign

ENTRY_KEYS = ("id", "description", "note", "link", "issue", "status")
# The only value of `status`.
FIXED_STATUS = "fixed"
# These files of a finding are not stored, because they are generated from the others.
DERIVED_FILE_NAMES = ("repro.py", "report.md", "model.onnxtxt")
FILE_HEADER = """\
# Findings that do not fail the job. Each has an `id` and a `description`, and may have a `note`, a `link`,
# an `issue` that groups it with others, and `status = "fixed"`, which makes it a regression test.
# Their reproducers are in {directory}/; commit that directory with this file.
"""


@dataclass(frozen=True)
class KnownFinding:
    id: str
    description: str
    # The directory of its reproducer, which need not exist.
    directory: Path
    # Replaces the automatic issue key, unless it is "".
    issue: str = ""
    # FIXED_STATUS makes the reproducer a regression test, whose failure is a new finding.
    status: str = ""

    @property
    def is_fixed(self) -> bool:
        return self.status == FIXED_STATUS


def get_reproducers_directory(known_findings_path: Path) -> Path:
    return known_findings_path.with_name(f"{known_findings_path.stem}.reproducers")


def read_known_findings(path: Path) -> list[KnownFinding]:
    """Raise UsageError, with a line number, if the file is malformed."""
    text = _read_text(path)

    def create_error(cause: str, key: str, value_pattern: str = "", occurrence: int = 0) -> UsageError:
        # tomllib does not keep positions, so the line is found by searching for the key.
        pattern = rf"^[ \t\[\"']*{re.escape(key)}\b{value_pattern}"
        offsets = [match.end() for match in re.finditer(pattern, text, re.MULTILINE)] or [0]
        line_number = text.count("\n", 0, offsets[min(occurrence, len(offsets) - 1)]) + 1
        return UsageError(f"{path}, line {line_number}: {cause}.")

    try:
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        last_line = f"line {len(text.splitlines())}, the end of the file"
        raise UsageError(f"{path} is not valid TOML: {str(error).replace('end of document', last_line)}.") from None
    entries = document.pop("finding", [])
    if document:
        key = next(iter(document))
        raise create_error(f"unknown key {key!r}; each entry starts with [[finding]]", key)
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise create_error("each entry starts with [[finding]], in double brackets", "finding")
    known_findings: dict[str, KnownFinding] = {}
    for index, entry in enumerate(entries):
        for key, value in entry.items():
            if key not in ENTRY_KEYS:
                raise create_error(f"unknown key {key!r}; an entry has {', '.join(ENTRY_KEYS)}", key)
            if not isinstance(value, str):
                raise create_error(f"{key} must be a quoted string", key, value_pattern=r"[ \t]*=[ \t]*[^\"' \t]")
        finding_id = entry.get("id", "").strip()
        if not is_valid_id(finding_id):
            cause = f"{finding_id!r} is not a finding id" if finding_id else "this entry has no id"
            raise create_error(cause, "finding", occurrence=index)
        status = entry.get("status", "").strip().lower()
        if status not in ("", FIXED_STATUS):
            cause = f'unknown status {entry["status"]!r}; write status = "{FIXED_STATUS}", or omit it'
            raise create_error(cause, "status", value_pattern=f".*{re.escape(entry['status'])}")
        if finding_id in known_findings and known_findings[finding_id].status != status:
            raise create_error(f"{finding_id} is listed twice, with different `status`", "finding", occurrence=index)
        directory = get_reproducers_directory(path) / finding_id
        description, issue = entry.get("description", ""), entry.get("issue", "").strip()
        known_findings[finding_id] = KnownFinding(finding_id, description, directory, issue, status)
    return list(known_findings.values())


def accept_findings(campaign_directory: Path, path: Path) -> list[str]:
    """Append a campaign's findings to the file at `path`, preserving its content. Return the ids that were added."""
    import tomlkit

    summary, finding_directories = read_campaign(campaign_directory)
    reproducers_directory = get_reproducers_directory(path)
    entries = read_known_findings(path) if path.exists() else []
    listed_ids = {entry.id for entry in entries}
    passing_ids = {*summary.fixed, *(entry.id for entry in entries if entry.is_fixed)} - set(summary.still_failing)
    old_content = (
        path.read_bytes() if path.exists() else FILE_HEADER.format(directory=reproducers_directory.name).encode()
    )
    added_ids = []
    new_text = "\n" if old_content and not old_content.endswith(b"\n") else ""
    with convert_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        for finding, directory in sorted(zip(summary.findings, finding_directories), key=lambda pair: pair[0].id):
            # A reproducer that passes matches nothing, so a finding that has its id needs an entry of its own.
            entry_id = _create_distinct_id(finding.id, directory) if finding.id in passing_ids else finding.id
            if not (reproducers_directory / entry_id).exists():
                files = {name: file for name, file in list_files(directory).items() if name not in DERIVED_FILE_NAMES}
                write_directory_atomically(reproducers_directory / entry_id, files, path.parent)
            if entry_id not in listed_ids:
                added_ids.append(entry_id)
                new_text += "\n" + tomlkit.dumps({"finding": [{"id": entry_id, "description": finding.title}]})
        line_ending = "\r\n" if b"\r\n" in old_content else "\n"
        content = old_content + new_text.replace("\n", line_ending).encode()
        try:
            tomllib.loads(content.decode("utf-8-sig"))
        except tomllib.TOMLDecodeError:
            raise UsageError(f"{path} lists its findings inline. Write each as a [[finding]] table.") from None
        write_file_atomically(path.resolve(), content)
    return added_ids


def _create_distinct_id(finding_id: str, directory: Path) -> str:
    """The id depends only on the model, so that accepting a campaign twice adds it once."""
    return f"{finding_id}-{zlib.crc32((directory / 'model.onnx').read_bytes()):08x}"


def _read_text(path: Path) -> str:
    try:
        return path.read_bytes().decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read the known-findings file {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(
            f"{path}, line {line_number}: invalid UTF-8. Save the file as UTF-8, as TOML requires."
        ) from None
