import pytest

from fusefuzz.records.replay_result import ReplayResult, ReplayStatus, classify_trend

FAILS, PASSES, NOT_REPRODUCED, ERROR = (ReplayResult(status) for status in ReplayStatus)


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([PASSES, PASSES, FAILS], "regression"),
        ([FAILS, PASSES, FAILS], "regression"),
        ([PASSES, FAILS, PASSES], "fixed"),
        ([ERROR, FAILS, FAILS], "failing in all"),
        ([PASSES, PASSES, PASSES], "passing in all"),
        ([ERROR, ERROR, FAILS], "not comparable"),
        ([FAILS, PASSES, ERROR], "not comparable"),
        ([FAILS, FAILS, NOT_REPRODUCED], "not comparable"),
    ],
)
def test_trend_follows_versions_in_any_order(results, expected):
    versions = ["1.9.0", "1.24.4", "1.33.0.dev20270101"]
    assert classify_trend(versions, results) == classify_trend(versions[::-1], results[::-1]) == expected


def test_later_of_equal_versions_is_newer():
    assert classify_trend(["1.32.0", "1.32.0"], [PASSES, FAILS]) == "regression"
