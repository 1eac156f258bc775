import re
from pathlib import Path

import pytest
from support import ROOT, read_summary

from fusefuzz import UsageError
from fusefuzz.reports.known_findings import accept_findings, read_known_findings

CAMPAIGN = ROOT / "tests/golden/format1/campaign"


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b'[[finding]]\nid = "a"\nnote = unquoted\n', "line 3"),
        (b'[[finding]]\nid = "a"\n\n[[finding]]\nnote = "x"\n', "line 4: this entry has no id"),
        (b'# x\n[[findings]]\nid = "a"\n', "line 2: unknown key 'findings'"),
        (b'[finding]\nid = "a"\n', "double brackets"),
        (b'[[finding]]\nid = "../a"\n', "not a finding id"),
        (
            b'[[finding]]\nid = "a"\nstatus = "fixed"\n[[finding]]\nid = "b"\nstatus = "open"\n',
            "line 6: unknown status",
        ),
        (b'[[finding]]\nid = "a"\nstatus = "fixed"\n[[finding]]\nid = "a"\n', "line 4: a is listed twice"),
        (b"[[finding]]\nid = 3\n", "line 2: id must be a quoted string"),
        (b'[[finding]]\nid = "a"\nnote = "caf\xe9"\n', "line 3: invalid UTF-8"),
    ],
)
def test_malformed_file_names_line_and_cause(content, expected_message):
    Path("known.toml").write_bytes(content)
    with pytest.raises(UsageError, match=re.escape(expected_message)):
        read_known_findings(Path("known.toml"))


def test_issue_and_status_are_read():
    Path("known.toml").write_text('[[finding]]\nid = "a"\nissue = "b "\nstatus = "Fixed"\n[[finding]]\nid = "c"\n')
    entries = read_known_findings(Path("known.toml"))
    assert [(entry.issue, entry.is_fixed) for entry in entries] == [("b", True), ("", False)]


def test_accept_appends_once_and_preserves_content():
    path, original = Path("known.toml"), "# Comment.\r\n[[finding]]\r\nid = 'other-1'  # keep\r\n".encode("utf-8-sig")
    path.write_bytes(original)
    finding_ids = sorted(read_summary(CAMPAIGN)["findings"])
    assert [accept_findings(CAMPAIGN, path) for _ in range(2)] == [finding_ids, []]
    assert path.read_bytes().startswith(original)
    assert path.read_bytes().count(b"\n") == path.read_bytes().count(b"\r\n")
    entries = read_known_findings(path)
    assert [entry.id for entry in entries] == ["other-1", *finding_ids]
    assert {file.name for file in entries[1].directory.iterdir()} == {"finding.json", "model.onnx", "inputs.npz"}


def test_finding_with_id_of_fixed_entry_gets_own_entry():
    path, finding_id = Path("known.toml"), read_summary(CAMPAIGN)["findings"][0]
    path.write_text(f'[[finding]]\nid = "{finding_id}"\nstatus = "fixed"\n')
    accept_findings(CAMPAIGN, path)
    assert accept_findings(CAMPAIGN, path) == []
    entries = [entry for entry in read_known_findings(path) if entry.id.startswith(finding_id)]
    assert [entry.is_fixed for entry in entries] == [True, False]
    assert (entries[1].directory / "model.onnx").is_file()
