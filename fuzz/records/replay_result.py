"""The result of replaying one finding or program seed, and its trend over several builds."""

import re
from collections.abc import Sequence
from enum import StrEnum

import msgspec


class ReplayStatus(StrEnum):
    """The values are printed by `fusefuzz replay`."""

    STILL_FAILS = "still fails"
    FIXED = "fixed"
    # The finding was seen once, and passes now as it did when it was saved.
    NOT_REPRODUCED = "not reproduced"
    ERROR = "error"

    @property
    def is_conclusive(self) -> bool:
        return self in (ReplayStatus.STILL_FAILS, ReplayStatus.FIXED)


class ReplayResult(msgspec.Struct, frozen=True):
    status: ReplayStatus
    detail: str = ""


class Trend(StrEnum):
    """How the newest build differs from the older ones. The values are printed by `fusefuzz replay`."""

    REGRESSION = "regression"
    FIXED = "fixed"
    FAILING_IN_ALL = "failing in all"
    PASSING_IN_ALL = "passing in all"
    NOT_COMPARABLE = "not comparable"


def classify_trend(versions: Sequence[str], results: Sequence[ReplayResult]) -> Trend:
    """`results` has one item for each of `versions`. Of two equal versions, the later one counts as newer."""
    by_version = sorted(zip(versions, results), key=lambda pair: _parse_release(pair[0]))
    *older, newest = (result.status for _, result in by_version)
    older_statuses = {status for status in older if status.is_conclusive}
    if not newest.is_conclusive or not older_statuses:
        return Trend.NOT_COMPARABLE
    if newest is ReplayStatus.STILL_FAILS:
        return Trend.REGRESSION if ReplayStatus.FIXED in older_statuses else Trend.FAILING_IN_ALL
    return Trend.FIXED if ReplayStatus.STILL_FAILS in older_statuses else Trend.PASSING_IN_ALL


def _parse_release(version: str) -> list[int]:
    """Return [1, 33, 0] for "1.33.0.dev20270101"."""
    return [int(number) for number in re.findall(r"\d+", version)[:3]]
