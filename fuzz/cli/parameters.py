"""The types of command-line parameters."""

import re
from pathlib import Path
from typing import Any

import click

SECONDS_PER_UNIT = {"": 1, "s": 1, "m": 60, "h": 3600}
# Numbers with units, such as "1h 30m", or one number of seconds.
DURATION_PATTERN = r"((\d+(\.\d+)?|\.\d+)\s*[smh]\s*)+|\d+(\.\d+)?"
DURATION_TERM_PATTERN = r"(\d+\.?\d*|\.\d+)\s*([smh]?)"


class Duration(click.ParamType[float]):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip().lower()
        seconds = sum(
            float(number) * SECONDS_PER_UNIT[unit] for number, unit in re.findall(DURATION_TERM_PATTERN, text)
        )
        if not re.fullmatch(DURATION_PATTERN, text) or not seconds:
            self.fail(f"{value!r} is not a duration. Examples: 90s, 10m, 2h.", param, ctx)
        return seconds


DURATION = Duration()
PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)
