import pytest

from fusefuzz.oracle.verdict import Failed
from fusefuzz.records.reasons import Symptom
from fusefuzz.triage.failure_key import get_failure_key, normalize_message

STATUS = "Fail: [ONNXRuntimeError] : 1 : FAIL :"
RUNNING = "Non-zero status code returned while running {} node. Name:'n' Status Message:"


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (f"{STATUS} Node (f(n1)) input 't' of {{2,3}} is invalid, line 42", "Node input of is invalid, line"),
        (f"{STATUS} {RUNNING.format('If')} {RUNNING.format('Add')} /src/add.cc:12 Bad axis", "Bad axis"),
        ("Can't merge: 'a' isn't fc.weight", "Can't merge: isn't"),
        ("RuntimeError: Failed to find output: logits.", "RuntimeError: Failed to find output:"),
        ("ValueError: unsupported", "ValueError: unsupported"),
        ('KeyError: "axes"', "KeyError:"),
    ],
)
def test_normalized_message(message, expected):
    assert normalize_message(message) == expected


def test_only_errors_have_message():
    assert get_failure_key(Failed(Symptom.WRONG_VALUE, "output y differs")).message == ""
    assert get_failure_key(Failed(Symptom.INVALID_MODEL, "not sorted")).message == "not sorted"
    assert get_failure_key(Failed(Symptom.REFERENCE_MISMATCH, "output y differs")).message == "in shape"
