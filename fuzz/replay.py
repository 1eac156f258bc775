"""Runs a stored finding or a program seed again."""

import math
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from .oracle.evaluator import create_evaluator
from .oracle.execution import JobRunner
from .oracle.model_pair import evaluate_stored_pair
from .oracle.properties.registry import get_generated_program_properties, get_reproducing_properties
from .oracle.verdict import Equivalent, Failed, Recurrence, Rejected, Tolerated, Verdict, is_acceptable
from .programs import model_io
from .programs.build import CompiledProgram
from .programs.errors import UsageError
from .records.finding import Finding
from .records.replay_result import ReplayResult, ReplayStatus
from .records.summary import CPU_PROVIDER
from .records.target_name import get_target_label
from .reports.readers import read_finding
from .reports.replay_command import list_unreplayable_session_keys
from .strategies.generation import GeneratedProgram
from .targets.executor import get_executor
from .targets.jobs import ExecutionLimits
from .targets.registry import DEFAULT_TARGET, OPTIMIZED_FILE_TARGET, get_target_spec
from .targets.repetition import PRECEDING_MODEL_NAME, RepetitionPlan
from .targets.target import Target


def reproduce_finding(
    finding: Finding, directory: Path, target: Target, deadline: float = math.inf, *, strict: bool = False
) -> tuple[CompiledProgram, Verdict]:
    """Evaluate the test case in `directory` with the properties, tolerances and limits under which it was found."""
    limits = ExecutionLimits()
    if finding.is_from_user_model:
        limits = ExecutionLimits.for_user_model(sum(path.stat().st_size for path in directory.iterdir()))
    if target.name == OPTIMIZED_FILE_TARGET:
        runner = JobRunner(get_executor(replace(target, name=DEFAULT_TARGET)), replace(limits, deadline=deadline))
        return evaluate_stored_pair(runner, directory, strict=strict or bool(finding.excuse))
    evaluator = create_evaluator(
        target,
        replace(limits, deadline=deadline),
        strict=strict or bool(finding.excuse),
        thorough=finding.is_from_user_model,
    )
    preceding_paths = sorted(directory.glob(PRECEDING_MODEL_NAME.format("*")))
    plan = RepetitionPlan(preceding_models=tuple(path.read_bytes() for path in preceding_paths))
    evaluator = evaluator.replace_options(repetition_plan=plan)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory:
        compiled = model_io.read_test_case(directory, Path(temporary_directory))
        evaluator.runner.executor.validate_target()
        return compiled, evaluator.evaluate_program(compiled, get_reproducing_properties(finding.symptom))


def get_recorded_target(finding: Finding, overrides: Mapping[str, Any]) -> Target:
    """Return the target and settings of `finding`, with the `Target` fields in `overrides` replaced.

    A finding may come from anyone, so raise UsageError for a recorded setting that could run code or access files.
    """
    if "name" not in overrides and get_target_spec(finding.target).is_user_pass:
        raise UsageError(
            "replay never runs code that a finding names. Specify the pass with --target; "
            f"the finding was recorded with {finding.target}"
        )
    if "session_config" not in overrides and (keys := list_unreplayable_session_keys(finding)):
        raise UsageError(
            f"replay does not apply the recorded session entry {keys[0]}, which may read or write files. "
            "Review session_config in finding.json, and specify its entries with --session-config"
        )
    if finding.custom_op_libraries and "custom_op_libraries" not in overrides:
        raise UsageError(
            "replay never loads a library that a finding names. Specify it with --custom-op-library; "
            f"the finding was recorded with {', '.join(finding.custom_op_libraries)}"
        )
    fields: dict[str, Any] = {
        "name": finding.target,
        "session_config": finding.session_config,
        "atol": finding.atol,
        "rtol": finding.rtol,
        "timeout": finding.timeout,
        "precision": finding.precision,
    }
    if "provider" not in overrides:
        _validate_provider_settings(finding, overrides)
        fields["provider"] = finding.provider
    # The level and the pass names have no meaning for another target.
    if get_target_label(overrides.get("name", finding.target)) == finding.target_label:
        fields |= {"level": finding.level, "disable": finding.disable}
    return Target(**fields | dict(overrides))


def _validate_provider_settings(finding: Finding, overrides: Mapping[str, Any]) -> None:
    if finding.provider_library and "provider_library" not in overrides:
        raise UsageError(
            "replay never loads a library that a finding names. Specify it with --provider-library; "
            f"the finding was recorded with {finding.provider_library}"
        )
    if finding.provider_options and "provider_options" not in overrides:
        raise UsageError(
            "replay does not apply recorded provider options, which may name libraries or files. "
            "Review provider_options in finding.json, and specify them with --provider-option"
        )


def replay_finding(directory: Path, target_overrides: Mapping[str, Any], *, strict: bool = False) -> ReplayResult:
    try:
        finding = read_finding(directory)
        target = get_recorded_target(finding, target_overrides)
        _, verdict = reproduce_finding(finding, directory, target, strict=strict)
    except UsageError as error:
        return ReplayResult(ReplayStatus.ERROR, str(error))
    result = _convert_verdict(verdict, target)
    if finding.seen_once and result.status is ReplayStatus.FIXED:
        return ReplayResult(
            ReplayStatus.NOT_REPRODUCED, f"{result.detail}; it was seen only once, and may not be fixed"
        )
    return result


def replay_generated_program(generated: GeneratedProgram, target: Target, *, strict: bool) -> ReplayResult:
    evaluator = create_evaluator(target, strict=strict)
    evaluator.runner.executor.validate_target()
    properties = get_generated_program_properties(generated.has_reference)
    return _convert_verdict(evaluator.evaluate_program(generated.compiled, properties), target)


def _convert_verdict(verdict: Verdict, target: Target) -> ReplayResult:
    if target.provider and is_acceptable(verdict) and verdict.node_counts.keys() <= {CPU_PROVIDER}:
        return ReplayResult(ReplayStatus.ERROR, f"the provider {target.provider} ran none of the nodes")
    match verdict:
        case Equivalent(run_count):
            return ReplayResult(ReplayStatus.FIXED, str(Recurrence(0, run_count)) if run_count else "")
        case Tolerated(reason, detail):
            return ReplayResult(ReplayStatus.FIXED, f"tolerated as {_format_detail(reason, detail)}")
        case Rejected():
            return ReplayResult(ReplayStatus.ERROR, _format_detail(verdict.reason, verdict.detail))
        case Failed(symptom, detail):
            return ReplayResult(ReplayStatus.STILL_FAILS, _format_detail(symptom, detail))


def _format_detail(reason: str, detail: str) -> str:
    return " ".join(f"{reason}: {detail}".split()).removesuffix(":")
