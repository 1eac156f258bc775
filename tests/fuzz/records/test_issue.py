import pytest

from fusefuzz import Finding
from fusefuzz.records.issue import EXOTIC_CONDITION_PHRASES, get_issue_key, get_severity, group_findings
from fusefuzz.records.reasons import Symptom
from fusefuzz.triage.features.keys import FEATURE_TEXTS

EXOTIC = ["a weight is shared", "a scale is negative (-0.5)"]


def create_finding(symptom, culprit="Pass", **fields):
    return Finding(**{"id": "id", "seed": "seed"} | fields, symptom=Symptom(symptom), culprit=culprit.split())


@pytest.mark.parametrize(
    ("symptom", "fields", "expected"),
    [
        ("wrong-value", {"conditions": ["a weight is shared"]}, "high"),
        ("wrong-interface", {}, "high"),
        ("nondeterministic", {}, "high"),
        ("wrong-value", {"conditions": EXOTIC}, "medium"),
        ("wrong-value", {"conditions": EXOTIC, "seed": None}, "high"),
        ("crash", {}, "medium"),
        ("invalid-model", {}, "medium"),
        ("load-error", {"conditions": EXOTIC}, "low"),
        ("wrong-value", {"excuse": "overflow"}, "low"),
    ],
)
def test_severity(symptom, fields, expected):
    assert get_severity(create_finding(symptom, **fields)) == expected


@pytest.mark.parametrize("phrase", EXOTIC_CONDITION_PHRASES)
def test_exotic_phrase_is_part_of_a_condition(phrase):
    assert any(phrase in text for text in FEATURE_TEXTS.values())


@pytest.mark.parametrize(
    ("culprit", "fields", "expected"),
    [("A B", {}, "A+B-crash"), ("", {}, "Add+Mul-crash"), ("A", {"issue": "overflow in A"}, "overflow in A")],
)
def test_issue_key(culprit, fields, expected):
    assert get_issue_key(create_finding("crash", culprit, operators=["Add", "Mul"], **fields)) == expected


def test_issues_are_ordered_by_severity_and_then_hits():
    issues = group_findings(
        [
            create_finding("crash", "A", id="frequent-crash", hits=100),
            create_finding("wrong-value", "B", id="rare"),
            create_finding("wrong-value", "C", id="exotic", hits=5, conditions=EXOTIC),
            create_finding("wrong-value", "C", id="ordinary"),
        ]
    )
    assert [(issue.severity, issue.hit_count, [finding.id for finding in issue.findings]) for issue in issues] == [
        ("high", 6, ["ordinary", "exotic"]),
        ("high", 1, ["rare"]),
        ("medium", 100, ["frequent-crash"]),
    ]
