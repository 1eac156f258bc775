import pytest

from fusefuzz.oracle.verdict import Equivalent, Failed, Tolerated
from fusefuzz.records.difference import Difference
from fusefuzz.records.reasons import Symptom, ToleranceReason

DIFFERENCE = Difference("0", "y", [1], 1, "1", [])


@pytest.mark.parametrize(
    ("failure", "other", "expected"),
    [
        (Failed(Symptom.LOAD_ERROR, "one message"), Failed(Symptom.LOAD_ERROR, "another message"), True),
        (Failed(Symptom.LOAD_ERROR), Failed(Symptom.RUN_ERROR), False),
        (Failed(Symptom.WRONG_VALUE), Failed(Symptom.WRONG_VALUE, tolerance_reason="overflow"), False),
        (Failed(Symptom.REFERENCE_MISMATCH), Failed(Symptom.REFERENCE_MISMATCH, difference=DIFFERENCE), False),
        (Failed(Symptom.WRONG_VALUE), Tolerated(ToleranceReason.OVERFLOW), False),
        (Failed(Symptom.WRONG_VALUE), Equivalent(), False),
    ],
)
def test_is_reproduced_by(failure, other, expected):
    assert failure.is_reproduced_by(other) == expected
