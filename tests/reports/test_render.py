import pytest

from fusefuzz import Finding
from fusefuzz.records.reasons import Symptom
from fusefuzz.reports.render import escape_markdown, format_code_block, format_workaround, render_template
from fusefuzz.targets.registry import TARGET_SPECS


def test_markdown_is_escaped():
    assert escape_markdown("<b>|[a](b)\n`") == r"\<b\>\|\[a\](b) \`"
    assert format_code_block("a ```` b").startswith("`````\n")


@pytest.mark.parametrize(
    ("target", "expected"),
    [("onnxruntime", 'disabled_optimizers=["Disabled", "Culprit"]'), ("onnxslim", "disable Culprit"), ("a.py:f", "")],
)
def test_workaround(target, expected):
    assert format_workaround(Finding("a", Symptom.CRASH, ["Culprit"], target=target, disable=["Disabled"])) == expected


def render_report(symptom=Symptom.CRASH, **fields):
    environment = dict.fromkeys(("platform", "onnxruntime", "python", "machine"), "")
    finding = Finding("a", symptom, ["Culprit"], environment=environment, **fields)
    return render_template("report.md", finding=finding, spec=TARGET_SPECS["onnxruntime"], model="", script="").decode()


def test_report_describes_each_symptom_differently():
    descriptions = {render_report(symptom).splitlines()[4].replace(symptom, "") for symptom in Symptom}
    assert len(descriptions) == len(Symptom)


@pytest.mark.parametrize(
    ("workaround", "expected_lines"),
    [
        (["Culprit"], ["Workaround, verified on the whole original model:"]),
        (None, ["Workaround, verified only on the model below:"]),
        ([], []),
    ],
)
def test_report_claims_only_verified_workaround(workaround, expected_lines):
    lines = render_report(workaround=workaround).splitlines()
    assert [line for line in lines if line.startswith("Workaround")] == expected_lines
