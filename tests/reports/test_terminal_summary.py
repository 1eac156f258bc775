from collections import Counter
from pathlib import Path

from fusefuzz import Finding, Summary
from fusefuzz.records.reasons import Symptom
from fusefuzz.reports.terminal_summary import SCREEN_LINE_COUNT, format_details, format_screen

CRASHES = [Finding(f"crash-{index}", Symptom.CRASH, [f"Pass{index}"], seed="seed", hits=9) for index in range(90)]
WRONG_VALUE = Finding("wrong", Symptom.WRONG_VALUE, ["Fusion"], ["Conv", "Add"], ["a weight is shared"], seed="seed")


def get_details(**fields):
    return "\n".join(line.text for line in format_details(Summary(**fields), Path("out")))


def test_large_campaign_ends_with_one_screen_most_severe_first():
    known = [Finding(f"known-{index}", Symptom.CRASH, [], known=True) for index in range(50)]
    names = Counter(f"name{index}" for index in range(60))
    summary = Summary(
        target="onnxruntime",
        findings=[*CRASHES, WRONG_VALUE, *known],
        passes=names,
        tolerated=names,
        rejected=names,
        fixed=dict.fromkeys(names, ""),
    )
    lines = [" ".join(line.text.split()) for line in format_screen(summary, Path("out"), show_passes=True)]
    assert len(lines) <= SCREEN_LINE_COUNT
    first_row = lines[lines.index("Severity Issue Findings Hits Example") + 1]
    assert first_row == "high Fusion-wrong-value 1 1 Conv, Add when a weight is shared"
    assert any(line.startswith("91 new issues: 1 high, 90 medium.") for line in lines)
    assert format_details(summary, Path("out")) == []


def test_single_finding_shows_detail_program_and_workaround():
    finding = Finding("id", Symptom.CRASH, ["Fusion"], detail="SIGSEGV", program="y = Relu(x)", workaround=["Fusion"])
    details = get_details(target="onnxruntime", findings=[finding])
    assert all(text in details for text in ("SIGSEGV", "y = Relu(x)", 'disabled_optimizers=["Fusion"]'))


def test_traceback_of_user_pass_is_shown_among_many_findings():
    raised = Finding("raised", Symptom.LOAD_ERROR, ["Z"], seed="seed", traceback="File pass.py, line 3\nKeyError")
    assert "File pass.py, line 3\n    KeyError" in get_details(target="fuse", findings=[*CRASHES, raised])
