from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from fusefuzz import Finding, Summary
from fusefuzz.records.issue import Severity
from fusefuzz.records.reasons import Symptom
from fusefuzz.reports.documents import render_documents

FINDINGS = [
    Finding("id-known", Symptom.WRONG_VALUE, ["A"], known=True, hits=50, issue="accepted"),
    Finding("id-crash", Symptom.CRASH, ["A"], hits=20),
    Finding("id-second", Symptom.WRONG_VALUE, ["A"], hits=2),
    Finding("id-other", Symptom.WRONG_VALUE, ["B"], hits=3),
    Finding("id-first", Symptom.WRONG_VALUE, ["A"], hits=4),
]


def render(**fields):
    documents = render_documents(Summary(**{"target": "onnxruntime", "complete": True} | fields), Path("out"))
    return {name: content.decode() for name, content in documents.items()}


def test_documents_have_same_grouping_and_order():
    for text in render(findings=FINDINGS).values():
        ids = sorted((finding.id for finding in FINDINGS), key=text.index)
        assert ids == ["id-first", "id-second", "id-other", "id-crash", "id-known"]
        keys = ["A-wrong-value", "B-wrong-value", "A-crash", "accepted"]
        assert sorted(keys, key=text.index) == keys


def test_junit_fails_only_for_findings_that_fail_job():
    suites = ElementTree.fromstring(render(findings=FINDINGS, fail_on=Severity.HIGH)["junit.xml"])
    # These are all the attributes that Jenkins's xUnit schema allows here, except for `name`.
    assert set(suites.attrib) == {"tests", "failures", "errors", "time"}
    assert [case[0].tag for case in suites[0]] == ["failure", "failure", "failure", "skipped", "skipped"]
    assert (suites[0].get("failures"), suites[0].get("skipped")) == ("3", "2")


def test_junit_of_interrupted_campaign_has_error():
    assert ElementTree.fromstring(render(complete=False)["junit.xml"]).get("errors") == "1"


def test_rewrites_are_listed_as_text():
    documents = render(rewrites=Counter({"Fusion: Gemm <b> -> FusedGemm": 3}))
    assert "1 distinct rewrite in a sample of 3 programs" in documents["report.html"]
    for name in ("report.html", "summary.md"):
        assert "FusedGemm" in documents[name] and "<b> " not in documents[name]
