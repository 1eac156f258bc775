import json
import re

import pytest
from support import ROOT

from fusefuzz import UsageError
from fusefuzz.reports.readers import list_finding_directories, read_campaign, read_finding

FINDING = {"format": 1, "id": "a", "symptom": "crash", "culprit": []}
DIFFERENCE = {"label": "0", "output": "y", "shape": [], "count": 1, "largest": "1"}


@pytest.mark.parametrize(
    ("fields", "expected_message"),
    [
        ({"hits": "3"}, "finding.json is invalid: Expected `int`, got `str` - at `$.hits`"),
        ({"culprit": ["A", 1]}, "`$.culprit[1]`"),
        ({"symptom": "unknown"}, "`$.symptom`"),
        ({"difference": DIFFERENCE | {"elements": [{"index": None}]}}, "`$.difference.elements[0].index`"),
        ({"id": "../a"}, "`$.id`"),
        ({"format": 99, "hits": "3"}, "requires a newer fusefuzz"),
        ({"format": None}, "no integer `format` key"),
    ],
)
def test_invalid_finding_names_file_and_key(fields, expected_message, tmp_path):
    (tmp_path / "finding.json").write_text(json.dumps(FINDING | fields))
    with pytest.raises(UsageError, match=re.escape(expected_message)) as raised:
        read_finding(tmp_path)
    assert str(tmp_path / "finding.json") in str(raised.value)


@pytest.mark.parametrize("fields", [{"programs": 1.5}, {"passes": {"A": "1"}}, {"rejected": []}, {"findings": "a"}])
def test_invalid_summary_names_file_and_key(fields, tmp_path):
    (tmp_path / "summary.json").write_text(json.dumps({"format": 1} | fields))
    with pytest.raises(UsageError, match=rf"summary\.json is invalid: .*`\$\.{next(iter(fields))}`"):
        read_campaign(tmp_path)


def test_finding_that_summary_does_not_list_is_read_and_unknown_keys_are_ignored(tmp_path):
    (tmp_path / "summary.json").write_text(json.dumps({"format": 1, "added": 1}))
    (tmp_path / "findings" / "a").mkdir(parents=True)
    (tmp_path / "findings" / "a" / "finding.json").write_text(json.dumps(FINDING | {"added": 1}))
    assert [finding.id for finding in read_campaign(tmp_path)[0].findings] == ["a"]


@pytest.mark.parametrize("baseline", sorted(ROOT.glob("baselines/*/*.reproducers")), ids=lambda path: path.parent.name)
def test_baseline_findings_round_trip(baseline):
    for directory in list_finding_directories(baseline):
        stored = json.loads((directory / "finding.json").read_bytes())
        assert stored.items() <= json.loads(json.dumps(read_finding(directory).to_json())).items()
