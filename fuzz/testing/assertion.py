"""`assert_equivalent`, for each kind of test case."""

import inspect
import os
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import fields
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, NoReturn

import onnx
from msgspec.structs import replace

from ..baseline import KnownFindingMatcher
from ..check.config import CheckConfig
from ..check.findings import FailureTriage
from ..check.runner import stream_check
from ..oracle.evaluator import Evaluator, create_evaluator
from ..oracle.verdict import Failed, Rejected
from ..programs.build import compile_program
from ..programs.errors import RejectionError, UsageError
from ..programs.program import Program
from ..records.events import Event, Finished
from ..replay import get_recorded_target, reproduce_finding
from ..reports.readers import read_finding
from ..targets.executor import get_executor
from ..targets.jobs import ExecutionLimits
from ..targets.registry import DEFAULT_TARGET
from ..targets.target import Target
from .failure_report import create_events, format_failure, list_optimized_nodes, save_events
from .firing import CURRENT_TEST
from .target_resolution import TargetLike, resolve_target

# Under @given, reading the file of a pass for each example would cost as much as the example.
_resolve_hashable_target = lru_cache(maxsize=16)(resolve_target)


def assert_equivalent(
    program: Program | onnx.ModelProto | str | os.PathLike[str],
    target: TargetLike = DEFAULT_TARGET,
    *,
    operators: Sequence[str] | None = None,
    strict: bool = False,
    require_fired: bool = True,
) -> None:
    """Raise AssertionError if `target` changes what `program` computes. The target runs in a separate process.

    A failure is reduced, and saved as a finding under fusefuzz-out/.

    Args:
        program: A Program, a model, the path of a model file, or the directory of a finding. Inputs are generated
            for a model. Under `@given`, a Program that is invalid or does not run unfused is discarded.
        target: The name of a target, a Target, or a pass in any accepted form.
        operators: The operators that the optimized graph must have, in order.
        strict: Whether tolerated differences fail too.
        require_fired: Whether pytest fails a `@given` test in which a user pass never fires.
    """
    __tracebackhide__ = True
    _validate_arguments(program, operators)
    resolved = _resolve_target(target)
    if _is_under_hypothesis():
        _validate_target_once(resolved)
    with tempfile.TemporaryDirectory() if isinstance(program, onnx.ModelProto) else nullcontext("") as directory:
        if isinstance(program, onnx.ModelProto):
            onnx.save(program, path := Path(directory, "model.onnx"))
            outcome = _check_model_file(path, resolved, strict)
        elif isinstance(program, Program):
            outcome = _check_program(program, resolved, strict)
        elif Path(program).is_dir():
            outcome = _check_finding(Path(program).resolve(), resolved, strict)
        else:
            outcome = _check_model_file(Path(program).resolve(), resolved, strict)
        if require_fired and resolved.spec.is_user_pass and _is_under_hypothesis():
            CURRENT_TEST.add_program(resolved.label, outcome.has_fired or bool(outcome.failure))
        if message := outcome.failure or _compare_operators(outcome, operators):
            raise AssertionError(message)


class _Outcome(NamedTuple):
    evaluator: Evaluator
    model: bytes | Path
    has_fired: bool
    # The message of the assertion, or "".
    failure: str = ""


def _validate_arguments(program: object, operators: object) -> None:
    if not isinstance(program, Program | onnx.ModelProto | str | os.PathLike):
        raise UsageError(f"program must be a Program, an onnx.ModelProto or a path, not {type(program).__name__}.")
    is_list = isinstance(operators, list | tuple) and all(isinstance(operator, str) for operator in operators)
    if operators is not None and not is_list:
        raise UsageError(f"operators must be a list of operator names, but is {operators!r}.")


def _resolve_target(target: TargetLike) -> Target:
    """A closure or an object is serialized on each call, because its state may have changed."""
    if isinstance(target, str) or (inspect.isfunction(target) and not target.__closure__):
        return _resolve_hashable_target(target)
    return resolve_target(target)


def _validate_target_once(target: Target) -> None:
    """Hypothesis shrinks any error in hundreds of runs, each of which would start a process to import the pass."""
    if target not in CURRENT_TEST.load_errors:
        try:
            return get_executor(target).validate_target()
        except UsageError as error:
            CURRENT_TEST.load_errors[target] = str(error)
    raise UsageError(CURRENT_TEST.load_errors[target])


def _check_program(program: Program, target: Target, strict: bool) -> _Outcome:
    evaluator = create_evaluator(target, strict=strict)
    try:
        compiled = compile_program(program)
    except RejectionError as rejection:
        _discard_program(rejection)
    verdict = evaluator.evaluate_in_one_round_trip(compiled)
    if isinstance(verdict, Rejected):
        _discard_program(RejectionError(verdict.reason, verdict.detail))
    outcome = _Outcome(evaluator, compiled.serialized_model, verdict.model_changed)
    if not isinstance(verdict, Failed):
        return outcome
    if _is_hypothesis_searching():
        return outcome._replace(failure=f"{verdict.symptom} from {target.label}: {verdict.detail}\n\n{program}")
    findings = FailureTriage(evaluator, KnownFindingMatcher([]), lambda stage: None).create_findings(compiled, verdict)
    finding, findings_directory = findings[0][0], save_events(create_events(evaluator, findings))
    return outcome._replace(failure=format_failure(evaluator, finding, findings_directory / finding.id))


def _check_model_file(path: Path, target: Target, strict: bool) -> _Outcome:
    config = CheckConfig(model_path=path, target=target, strict=strict)
    events: list[Event] = []
    findings_directory = None
    for event in stream_check(config, lambda message: None, lambda stage: None):
        events.append(event)
        # The events may refer to files that exist only while the check runs.
        if isinstance(event, Finished) and event.summary.findings:
            findings_directory = save_events(events)
    summary = events[-1].summary
    evaluator = create_evaluator(target, ExecutionLimits.for_user_model(path.stat().st_size))
    outcome = _Outcome(evaluator, path, bool(summary.passes), summary.problem)
    if not findings_directory:
        return outcome
    messages = [format_failure(evaluator, finding, findings_directory / finding.id) for finding in summary.findings]
    return outcome._replace(failure="\n\n".join(messages))


def _check_finding(directory: Path, target: Target, strict: bool) -> _Outcome:
    """The settings of the finding apply, except for those that `target` sets."""
    finding, defaults = read_finding(directory), Target()
    overrides = {
        field.name: getattr(target, field.name)
        for field in fields(Target)
        if getattr(target, field.name) != getattr(defaults, field.name)
    }
    target = get_recorded_target(finding, overrides)
    _, verdict = reproduce_finding(finding, directory, target, strict=strict)
    if isinstance(verdict, Rejected):
        raise UsageError(f"The finding {directory} cannot be tested: {verdict.reason}: {verdict.detail}")
    outcome = _Outcome(create_evaluator(target), directory / "model.onnx", verdict.model_changed)
    if not isinstance(verdict, Failed):
        return outcome
    finding = replace(finding, symptom=verdict.symptom, detail=verdict.detail, traceback=verdict.traceback)
    return outcome._replace(failure=format_failure(outcome.evaluator, finding, directory))


def _compare_operators(outcome: _Outcome, expected: Sequence[str] | None) -> str:
    if expected is None:
        return ""
    nodes = list_optimized_nodes(outcome.evaluator, outcome.model)
    if nodes is None:
        raise UsageError(f"The target {outcome.evaluator.target.label} does not expose its optimized graph.")
    actual = [node.op_type for node in nodes]
    return "" if actual == list(expected) else f"expected the operators {list(expected)} after fusion, got {actual}"


def _is_under_hypothesis() -> bool:
    from hypothesis import currently_in_test_context

    return currently_in_test_context()


def _is_hypothesis_searching() -> bool:
    """Hypothesis runs a failing test many times while it shrinks, and reports only the final run."""
    from hypothesis.control import current_build_context

    return _is_under_hypothesis() and not current_build_context().is_final


def _discard_program(rejection: RejectionError) -> NoReturn:
    from hypothesis import reject

    if _is_under_hypothesis():
        reject()
    raise UsageError(f"This program cannot be tested: {rejection}") from None
