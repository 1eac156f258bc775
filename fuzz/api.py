"""The Python API, for authors of passes."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import onnx

from .campaign.config import CampaignConfig, choose_seed
from .campaign.coordinator import stream_campaign
from .campaign.family_loader import FamilySpec, create_family_specs, load_family
from .programs.build import compile_program
from .programs.errors import UsageError, create_unknown_name_error
from .programs.program import Program
from .records.finding import Finding
from .records.issue import Severity
from .records.summary import Summary
from .reports.output_directory import OutputDirectory
from .strategies.builder import Builder, Value
from .strategies.family import Family, family
from .strategies.hypothesis_bridge import create_program_strategy
from .strategies.registry import FAMILIES
from .targets.registry import DEFAULT_TARGET
from .targets.target import Target
from .testing.assertion import assert_equivalent
from .testing.target_resolution import TargetLike, find_import_path, resolve_target

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

__all__ = [
    "Builder",
    "Family",
    "Finding",
    "Program",
    "Summary",
    "Target",
    "UsageError",
    "Value",
    "assert_equivalent",
    "family",
    "program_strategy",
    "run_campaign",
    "to_onnx",
]

# Every onnxruntime release from 1.18 supports it.
PORTABLE_OPSET = 21


def program_strategy(
    *families: str | Family, twists: bool = True, max_opset: int = PORTABLE_OPSET
) -> SearchStrategy[Program]:
    """Return a Hypothesis strategy for valid programs of `families`, or by default of all built-in families.

    With `twists=False`, no mutations are applied to the families' patterns.
    """
    from hypothesis.strategies import one_of

    for entry in families:
        _validate_family_type(entry)
    selected = [entry if isinstance(entry, Family) else load_family(FamilySpec.from_name(entry)) for entry in families]
    strategies = [
        create_program_strategy(entry, max_opset, mutate=twists, compose=not families)
        for entry in selected or FAMILIES.values()
    ]
    return one_of(strategies).map(lambda generated: generated.compiled.program)


def to_onnx(program: Program) -> onnx.ModelProto:
    """Return the model of `program`. The values of its inputs are `program.inputs`."""
    if not isinstance(program, Program):
        raise UsageError(f"program must be a Program, not {type(program).__name__}.")
    return compile_program(program).model


def run_campaign(
    target: TargetLike = DEFAULT_TARGET,
    *,
    families: Sequence[str | Family] = (),
    around: Sequence[str | Path] = (),
    passes: Sequence[str] = (),
    seed: int | None = None,
    max_time: float | None = None,
    max_programs: int | None = None,
    max_findings: int | None = None,
    min_fired: int = 1,
    jobs: int | None = None,
    known: str | Path | None = None,
    baseline_python: str | Path | None = None,
    fail_on: str = "low",
    strict: bool = False,
    out: str | Path | None = None,
) -> Summary:
    """Run a campaign as `fusefuzz run` does. `max_time` is in seconds. Files are written only if `out` is given.

    Raises UsageError if too little was tested: if one of `passes`, or a user pass without findings, fired on fewer
    than `min_fired` programs.
    """
    limits = {"max_time": max_time, "max_programs": max_programs, "max_findings": max_findings, "jobs": jobs}
    for name, limit in limits.items():
        if limit is not None and not (isinstance(limit, int | float) and limit > 0):
            raise UsageError(f"{name} must be positive, but is {limit!r}.")
    if fail_on not in Severity:
        raise create_unknown_name_error("severity", fail_on, list(Severity))
    family_names = map(_get_family_name, [families] if isinstance(families, str) else families)
    config = CampaignConfig(
        seed=choose_seed(seed),
        family_specs=create_family_specs(
            family_names, map(Path, [around] if isinstance(around, str | Path) else around)
        ),
        target=resolve_target(target),
        target_passes=(passes,) if isinstance(passes, str) else tuple(passes),
        max_time=max_time,
        max_programs=max_programs,
        max_findings=max_findings,
        min_fired=min_fired,
        worker_count=jobs,
        known_findings_path=Path(known) if known else None,
        baseline_python=str(baseline_python) if baseline_python else None,
        fail_on=Severity(fail_on),
        strict=strict,
    )
    output_directory = OutputDirectory(Path(out)) if out else None
    try:
        with closing(stream_campaign(config)) as events:
            for event in events:
                summary = event.summary
                if output_directory:
                    output_directory.handle_event(event)
    finally:
        if output_directory:
            output_directory.close()
    if summary.problem:
        raise UsageError(summary.problem)
    return summary


def _get_family_name(entry: str | Family) -> str:
    _validate_family_type(entry)
    if isinstance(entry, str):
        return entry
    name = entry.name if FAMILIES.get(entry.name) is entry else find_import_path(entry.pattern, entry)
    if not name:
        raise UsageError(
            f"The family {entry.name} runs in another process, so it must have a name at the top level of a .py file."
        )
    return name


def _validate_family_type(entry: object) -> None:
    if not isinstance(entry, str | Family):
        raise UsageError(f"A family is a name or the result of @family(), not {type(entry).__name__}.")
