"""Runs passes alone, to tell the pass that is wrong from one that only takes part in a failure."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import onnx

from ..oracle.verdict import is_acceptable
from ..programs.build import CompiledProgram
from ..programs.convert import from_model
from ..programs.errors import NotApplicableError
from ..programs.program import Program
from .predicate import is_same_failure
from .reducer.driver import MAX_FINE_REDUCTION_NODES
from .reduction_state import ReductionState


def correct_culprit(state: ReductionState) -> None:
    """If disabling either of two passes eliminates the failure, bisection may have chosen the sound one."""
    if len(state.culprit) != 1 or not is_small(state.compiled):
        return
    (culprit,), evaluator = state.culprit, state.evaluator
    if not is_acceptable_without(state, list_other_passes(state, [culprit])):
        return
    for other in evaluator.trace_passes(state.compiled, state.failure, evaluator.enabled_passes):
        if other == culprit or not is_acceptable_without(state, [other]):
            continue
        if other in (_find_faulty_pass(state, culprit, other), _find_faulty_pass(state, other, culprit)):
            state.predicate = replace(state.predicate, culprit=[other])
            return


def _find_faulty_pass(state: ReductionState, first: str, second: str) -> str | None:
    """Return the faulty pass if `first` produces the input of `second`, and None if that is not shown."""
    if not _fires_alone(state, first) or _fires_alone(state, second):
        return None
    intermediate = optimize_with_only(state, [first])
    if not intermediate or not is_acceptable_without(state, list_other_passes(state, [first])):
        return None
    # It is only evidence, so it need not satisfy the validity rules of a reproducer.
    evaluate = state.predicate.create_program_evaluator(replace(intermediate, is_validated=False), [second]).evaluate
    verdict = evaluate(list_other_passes(state, [second]))
    if is_same_failure(state.failure, verdict):
        return second
    # `second` declines the saved result of `first`, so it was misled by state that `first` left in memory.
    is_declined = is_acceptable(verdict) and second not in verdict.fired_passes
    # If the saved result still fails with every pass, `second` only lacked the work of a third one.
    return first if is_declined and is_acceptable(evaluate(())) else None


def _fires_alone(state: ReductionState, pass_name: str) -> bool:
    job = state.evaluator.create_fused_job(state.compiled, list_other_passes(state, [pass_name]), [pass_name])
    return pass_name in state.evaluator.runner.run_job(job).fired_passes


def is_small(compiled: CompiledProgram) -> bool:
    return (
        isinstance(compiled.serialized_model, bytes)
        and len(compiled.program.list_all_nodes()) <= MAX_FINE_REDUCTION_NODES
    )


def is_acceptable_without(state: ReductionState, disabled_passes: Sequence[str]) -> bool:
    return is_acceptable(state.evaluate(disabled_passes))


def list_other_passes(state: ReductionState, passes: Sequence[str]) -> list[str]:
    return [name for name in state.evaluator.enabled_passes if name not in passes]


def optimize_with_only(state: ReductionState, passes: Sequence[str]) -> CompiledProgram | None:
    """Return the current program after `passes` alone, or None if that fails or introduces a vendor operator."""
    job = state.evaluator.create_fused_job(state.compiled, list_other_passes(state, passes))
    model = state.evaluator.runner.run_job(replace(job, return_optimized_model=True)).optimized_model
    optimized = state.apply_edit(partial(_replace_with_model, model)) if model else None
    if optimized and _get_vendor_operators(optimized) <= _get_vendor_operators(state.compiled):
        return optimized
    return None


def _replace_with_model(serialized_model: bytes, program: Program) -> None:
    try:
        replacement = from_model(onnx.ModelProto.FromString(serialized_model), program.inputs)
    except (LookupError, ValueError) as error:
        # The model is the output of the target under test, so it may be malformed.
        raise NotApplicableError from error
    vars(program).update(vars(replacement))


def _get_vendor_operators(compiled: CompiledProgram) -> set[str]:
    return {node.op for node in compiled.program.list_all_nodes() if node.domain}
