"""The settings of one check."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..programs.errors import UsageError
from ..programs.input_generation import InputRanges
from ..records.issue import Severity
from ..targets.target import Target

MessageCallback = Callable[[str], object]


@dataclass(frozen=True, kw_only=True)
class CheckConfig:
    model_path: Path
    # One sample each. Without any, samples are generated according to the next three fields.
    input_paths: Sequence[Path] = ()
    input_ranges: InputRanges = field(default_factory=InputRanges)
    # None generates one sample for each variation that applies to the model.
    sample_count: int | None = None
    seed: int | None = None
    target: Target = field(default_factory=Target)
    strict: bool = False
    known_findings_path: Path | None = None
    fail_on: Severity = Severity.LOW
    max_seconds: float | None = None

    def __post_init__(self) -> None:
        generation_options = {
            "--dim": bool(self.input_ranges.sizes),
            "--range": bool(self.input_ranges.values),
            "--samples": self.sample_count is not None,
            "--seed": self.seed is not None,
        }
        for option, is_given in generation_options.items():
            if is_given and self.input_paths:
                raise UsageError(f"{option} applies to generated inputs, so it cannot be combined with --inputs.")
