from collections import Counter

import pytest

from fusefuzz.programs import errors


@pytest.mark.parametrize(
    ("error", "expected_counts"),
    [
        (errors.NotApplicableError(), {}),
        (errors.RejectionError("unsupported"), {}),
        (IndexError("index 3"), {"my-edit: IndexError: index 3": 1}),
    ],
)
def test_skip_inapplicable_counts_only_defects(error, expected_counts, monkeypatch):
    monkeypatch.setattr(errors, "UNEXPECTED_EDIT_ERRORS", counts := Counter())
    with errors.skip_inapplicable("my-edit"):
        raise error
    assert counts == expected_counts


def test_unknown_name_error_suggests_close_match():
    error = errors.create_unknown_name_error("pass", "padfusion", ["Pad_Fusion", "xyz"])
    assert str(error) == "Unknown pass 'padfusion'. Did you mean Pad_Fusion?"
