"""How much of a user pass the programs have reached. The field names are keys of summary.json."""

from collections import Counter

import msgspec

# A reason may contain the name of a value, so their number is unbounded.
MAX_DECLINE_REASONS = 30


class CoveragePoint(msgspec.Struct, frozen=True, array_like=True):
    """A line, or one outcome of a condition in that line."""

    file: str
    line: int
    # The text of the line or of the condition.
    source: str
    # None for a line.
    outcome: bool | None
    # The programs that reached it.
    count: int = 0

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}"


class RuleCounts(msgspec.Struct, frozen=True):
    """The counts are of subgraphs, and one program may contain several."""

    matches: int = 0
    rewrites: int = 0
    # By reason, the matches that were not rewritten.
    declined: dict[str, int] = {}
    # The most nodes of the pattern that a failed match has covered, and why it failed.
    partial_node_count: int = 0
    partial_reason: str = ""

    def __add__(self, other: RuleCounts) -> RuleCounts:
        furthest = max(self, other, key=lambda counts: counts.partial_node_count)
        return RuleCounts(
            self.matches + other.matches,
            self.rewrites + other.rewrites,
            dict((Counter(self.declined) + Counter(other.declined)).most_common(MAX_DECLINE_REASONS)),
            furthest.partial_node_count,
            furthest.partial_reason,
        )


class PassCoverage(msgspec.Struct, frozen=True):
    points: list[CoveragePoint] = []
    rules: dict[str, RuleCounts] = {}

    def __add__(self, other: PassCoverage) -> PassCoverage:
        counts: Counter[tuple[str, int, str, bool | None]] = Counter()
        for point in (*self.points, *other.points):
            counts[point.file, point.line, point.source, point.outcome] += point.count
        rules = dict(self.rules)
        for name, rule_counts in other.rules.items():
            rules[name] = rules.get(name, RuleCounts()) + rule_counts
        return PassCoverage([CoveragePoint(*key, count) for key, count in counts.items()], rules)

    @property
    def lines(self) -> list[CoveragePoint]:
        return sorted((point for point in self.points if point.outcome is None), key=_get_position)

    @property
    def branches(self) -> list[CoveragePoint]:
        return sorted((point for point in self.points if point.outcome is not None), key=_get_position)

    def list_missed_outcomes(self) -> list[CoveragePoint]:
        """Return the unreached outcomes of the conditions that were evaluated."""
        evaluated = {(point.location, point.source) for point in self.branches if point.count}
        return [point for point in self.branches if not point.count and (point.location, point.source) in evaluated]

    def find_furthest_line(self) -> CoveragePoint | None:
        """Return the line that the fewest programs reached, behind the most guards, other than a return."""
        reached = [point for point in self.lines if point.count]
        candidates = [point for point in reached if not point.source.startswith(("return", "continue"))] or reached
        return min(candidates, key=lambda point: (point.count, -point.line), default=None)


def _get_position(point: CoveragePoint) -> tuple[str, int]:
    return point.file, point.line
