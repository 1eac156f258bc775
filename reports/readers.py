"""Reads stored findings and summaries, and validates their types. Unknown keys are ignored."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any, get_origin

import msgspec

from ..programs.errors import UsageError
from ..records.finding import FORMAT_VERSION, Finding
from ..records.reasons import Symptom
from ..records.summary import Summary

# By a symptom of format 1, the symptoms that have since been separated from it.
FORMAT_1_RECLASSIFICATIONS = {
    Symptom.WRONG_VALUE: (Symptom.NONDETERMINISTIC, Symptom.WRONG_INTERFACE, Symptom.INVALID_MODEL),
    # A deleted graph output was reported as a wrong shape.
    Symptom.WRONG_SHAPE: (Symptom.LOAD_ERROR, Symptom.WRONG_INTERFACE, Symptom.INVALID_MODEL),
    Symptom.LOAD_ERROR: (Symptom.WRONG_INTERFACE, Symptom.INVALID_MODEL),
    Symptom.RUN_ERROR: (Symptom.WRONG_INTERFACE, Symptom.INVALID_MODEL),
}


class _FindingIds(msgspec.Struct):
    """In summary.json, `findings` lists ids instead of records."""

    findings: list[str] = []


def is_valid_id(text: str) -> bool:
    """Return whether `text` is safe to use as a directory name."""
    return bool(re.fullmatch(r"\w[\w.-]*", text, re.ASCII))


def is_same_symptom(finding: Finding, symptom: Symptom) -> bool:
    """Return whether `symptom` is that of `finding`, or is what the current format calls the same failure."""
    reclassified = FORMAT_1_RECLASSIFICATIONS.get(finding.symptom, ()) if finding.format == 1 else ()
    return symptom == finding.symptom or symptom in reclassified


def read_finding(directory: Path) -> Finding:
    path = directory / "finding.json"
    finding = _convert_document(path, _read_document(path, "a finding directory"), Finding)
    if not is_valid_id(finding.id):
        raise UsageError(f"{path} is invalid: {finding.id!r} is not a finding id - at `$.id`.")
    return finding


def read_campaign(directory: Path) -> tuple[Summary, list[Path]]:
    """Return the summary, and the directory of each of its findings in the same order."""
    path = directory / "summary.json"
    document = _read_document(path, "a campaign directory")
    summary = _convert_document(path, document | {"findings": []}, Summary)
    finding_directories = _list_campaign_findings(path, document)
    return msgspec.structs.replace(summary, findings=list(map(read_finding, finding_directories))), finding_directories


def list_finding_directories(path: Path) -> list[Path]:
    """`path` is the directory of one finding, of a campaign, or of the reproducers of a known-findings file."""
    if (path / "finding.json").exists():
        return [path]
    if (summary_path := path / "summary.json").exists():
        return _list_campaign_findings(summary_path, _read_document(summary_path, "a campaign directory"))
    if finding_files := sorted(path.glob("[!.]*/finding.json")):
        return [file.parent for file in finding_files]
    if path.is_dir():
        cause = "contains no findings"
    elif path.exists():
        cause = "is not a directory"
    else:
        cause = "does not exist"
    raise UsageError(f"{path} {cause}. Specify the directory of a finding, of a campaign or of known reproducers.")


def _list_campaign_findings(summary_path: Path, document: dict[str, Any]) -> list[Path]:
    """Include the findings that a killed campaign wrote after its last summary.json."""
    findings_directory = summary_path.with_name("findings")
    listed_ids = filter(is_valid_id, _convert_document(summary_path, document, _FindingIds).findings)
    ids_on_disk = sorted(path.name for path in findings_directory.glob("[!.]*") if path.is_dir())
    return [findings_directory / finding_id for finding_id in dict.fromkeys([*listed_ids, *ids_on_disk])]


def _read_document(path: Path, directory_description: str) -> dict[str, Any]:
    """Parse a JSON file and check its `format`, which determines the meaning of every other key."""
    try:
        document = json.loads(path.read_bytes())
    except FileNotFoundError, NotADirectoryError:
        cause = f"it has no {path.name}" if path.parent.exists() else "it does not exist"
        raise UsageError(f"{path.parent} is not {directory_description}: {cause}.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None
    if not isinstance(document, dict) or not isinstance(document.get("format"), int):
        raise UsageError(f"{path} was not written by fusefuzz: it has no integer `format` key.")
    if document["format"] > FORMAT_VERSION:
        raise UsageError(f"{path} has format {document['format']}, which requires a newer fusefuzz.")
    return document


def _convert_document[T](path: Path, document: dict[str, Any], record_type: type[T]) -> T:
    try:
        return msgspec.convert(document, record_type, dec_hook=_convert_counter)
    except msgspec.ValidationError as error:
        raise UsageError(f"{path} is invalid: {error}.") from None


def _convert_counter(expected_type: Any, value: Any) -> Counter[str]:
    if get_origin(expected_type) is not Counter:
        raise NotImplementedError
    if not isinstance(value, dict) or not all(type(count) is int for count in value.values()):
        raise TypeError("Expected an `object` with `int` values")
    return Counter(value)
