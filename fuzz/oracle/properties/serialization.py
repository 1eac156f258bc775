"""The optimized model can be shipped as a file: it passes the ONNX checker, or onnxruntime loads it again."""

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ...programs.build import CompiledProgram
from ...programs.random_operators import has_random_operator
from ...records.reasons import RejectionReason, Symptom, ToleranceReason
from ...targets.jobs import ExecutionResult, FusedJob
from ...targets.standalone.protocol import INTERNAL_ERROR
from ..comparison import are_outputs_identical, describe_shape_mismatch
from ..context import EvaluationContext
from ..verdict import Equivalent, Failed, Rejected, Tolerated, Verdict
from .equivalence import compare_with_unfused
from .property import Property

# A reload costs more than both sides together, so it is applied to one program in this many. The known defects need
# several scopes, that is, subgraphs or functions.
RELOAD_INTERVAL = 100
NESTED_RELOAD_INTERVAL = 4
# A large model can have hundreds of them.
MAX_LISTED_INPUTS = 3


def check_validity(context: EvaluationContext, fused: ExecutionResult, disabled_passes: Sequence[str]) -> Verdict:
    is_invalid = fused.checker_error and context.target.spec.produces_standard_models
    return Failed(Symptom.INVALID_MODEL, fused.checker_error) if is_invalid else Equivalent()


def check_reload(context: EvaluationContext, fused: ExecutionResult, disabled_passes: Sequence[str]) -> Verdict:
    if fused.error or not context.target.spec.is_baseline_runtime:
        return Equivalent()
    job = FusedJob(context.compiled.serialized_model, context.inputs, disabled_passes, None, reload_saved_model=True)
    reloaded = context.runner.run_job(replace(job, extra_session_config=context.options.extra_session_config))
    if reloaded.error == INTERNAL_ERROR:
        return Rejected(RejectionReason.INTERNAL_ERROR, reloaded.message)
    # A provider that compiles its nodes cannot save any model, whatever the passes do.
    if reloaded.error and context.target.provider:
        without_passes = replace(job, disabled_passes=context.runner.executor.enabled_passes)
        if context.runner.run_job(without_passes).error:
            return Equivalent()
    verdict = _compare_outputs(context, fused, reloaded, disabled_passes) or _compare_inputs(context, reloaded)
    return verdict.attach_evidence(reloaded) if isinstance(verdict, Failed) else verdict


def _compare_outputs(
    context: EvaluationContext, fused: ExecutionResult, reloaded: ExecutionResult, disabled_passes: Sequence[str]
) -> Failed | None:
    if reloaded.error:
        return Failed(Symptom.RELOAD_ERROR, reloaded.message)
    if reloaded.output_names != fused.output_names:
        return Failed(Symptom.RELOAD_ERROR, f"the saved model has the outputs {reloaded.output_names}")
    if are_outputs_identical(fused.outputs, reloaded.outputs):
        return None
    if has_random_operator(context.compiled.program) and not describe_shape_mismatch(fused.outputs, reloaded.outputs):
        return None
    verdict = compare_with_unfused(context, reloaded, disabled_passes)
    if not isinstance(verdict, Failed):
        return None
    return replace(verdict, symptom=Symptom.RELOAD_ERROR, detail=f"the saved model differs: {verdict.detail}")


def _compare_inputs(context: EvaluationContext, reloaded: ExecutionResult) -> Verdict:
    """The reloaded model has run without `missing_inputs`, which shows that no node reads them."""
    if not reloaded.missing_inputs:
        return Equivalent()
    names = ", ".join(map(repr, reloaded.missing_inputs[:MAX_LISTED_INPUTS]))
    detail = f"the saved model requires {len(reloaded.missing_inputs)} more inputs ({names})"
    if not context.compiled.program.weights.keys() >= set(reloaded.missing_inputs):
        return Failed(Symptom.RELOAD_ERROR, detail)
    if context.options.strict:
        return Failed(Symptom.RELOAD_ERROR, detail, tolerance_reason=ToleranceReason.UNUSED_INPUT.value)
    return Tolerated(ToleranceReason.UNUSED_INPUT, detail)


def check_sampled_reload(
    nested_interval: int, context: EvaluationContext, fused: ExecutionResult, disabled_passes: Sequence[str]
) -> Verdict:
    """Sample by a checksum of the model, so that the replay of a seed makes the same choice."""
    model = context.compiled.serialized_model
    if not (context.target.spec.is_baseline_runtime and isinstance(model, bytes)):
        return Equivalent()
    interval = nested_interval if _has_nested_scope(context.compiled) else RELOAD_INTERVAL
    return Equivalent() if zlib.crc32(model) % interval else check_reload(context, fused, disabled_passes)


def _has_nested_scope(compiled: CompiledProgram) -> bool:
    return bool(compiled.program.functions) or any(node.get_subgraphs() for node in compiled.program.nodes)


VALIDITY = Property("validity", frozenset({Symptom.INVALID_MODEL}), check_validity)
RELOAD = Property("reload", frozenset({Symptom.RELOAD_ERROR}), check_reload)
SAMPLED_RELOAD = replace(RELOAD, check=partial(check_sampled_reload, NESTED_RELOAD_INTERVAL))
# Every program with subgraphs or functions, and a sample of the others.
NESTED_RELOAD = replace(RELOAD, check=partial(check_sampled_reload, 1))
