"""The tolerance rules for passes that lose precision by design.

Each loss is modelled as a perturbation of the values that the pass rounds. The envelope propagates it to the outputs.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...programs.program import Array
from ...targets.spec import PassTracing
from ..comparison import OutputComparison, Outputs, compute_absolute_error
from ..perturbation import Perturbation
from . import loss_sites
from .dataflow import Dataflow
from .rounding import apply_envelope, explain_shapes, has_quantized_values
from .rule import Discrepancy, Explanation

# The safety factor is split between the injected error and the output tolerance. Most of it scales the injected
# error, because a larger output tolerance cannot model a value that crosses a quantization threshold.
PERTURBATION_SCALE = 3
PRECISION_LOSS_MARGIN = 1.5


class PrecisionLoss(NamedTuple):
    # An entry of `TargetSpec.lossy_passes`, unless `enabled_by` is set.
    pass_name: str
    find_sites: Callable[[Dataflow], loss_sites.Sites]
    # The session configuration key with which the user accepts this loss.
    enabled_by: str | None = None


PRECISION_LOSSES = (
    PrecisionLoss("DoubleQDQPairsRemover", loss_sites.find_merged_qdq_pairs),
    PrecisionLoss("QDQFinalCleanupTransformer", loss_sites.find_removed_qdq_pairs, "session.enable_quant_qdq_cleanup"),
    PrecisionLoss("WeightBiasQuantization", loss_sites.find_quantized_weights),
    PrecisionLoss("QDQSelectorActionTransformer", loss_sites.find_quantized_kernels),
    PrecisionLoss("DQMatMulNBitsFusion", loss_sites.find_quantized_activations),
    PrecisionLoss("OpenVINOKernels", loss_sites.find_openvino_approximations),
    PrecisionLoss("GeluApproximation", loss_sites.find_approximated_gelus),
    PrecisionLoss("CastChainElimination", loss_sites.find_removed_casts, "optimization.enable_cast_chain_elimination"),
)


def explain_quantization_loss(discrepancy: Discrepancy) -> Explanation:
    return _explain_loss(discrepancy) if has_quantized_values(discrepancy) else {}


def explain_other_loss(discrepancy: Discrepancy) -> Explanation:
    return {} if has_quantized_values(discrepancy) else _explain_loss(discrepancy)


def _explain_loss(discrepancy: Discrepancy) -> Explanation:
    """Explain the differences that are within the bounds of the losses, and disappear without the lossy passes."""
    context, losses = discrepancy.context, get_precision_losses(discrepancy)
    if not losses:
        return {}
    envelope, candidates = context.get_envelope(losses), [comparison.copy() for comparison in discrepancy.comparisons]
    run_count = context.options.envelope_run_count
    apply_envelope(replace(discrepancy, comparisons=candidates), envelope, run_count, PRECISION_LOSS_MARGIN)
    lossless_outputs = _run_without_lossy_passes(discrepancy)
    for comparison, candidate in zip(discrepancy.comparisons, candidates):
        is_confirmed = _find_changed_elements(comparison, lossless_outputs)
        comparison.tolerance = np.where(is_confirmed, candidate.tolerance, comparison.tolerance)
        comparison.explain_elements(is_confirmed & candidate.explained_mask)
    return {
        label: True
        for label in explain_shapes(discrepancy, envelope, PRECISION_LOSS_MARGIN)
        if label not in lossless_outputs or lossless_outputs[label].shape != discrepancy.actual.outputs[label].shape
    }


def _run_without_lossy_passes(discrepancy: Discrepancy) -> Outputs:
    """Return no outputs if the target cannot disable passes."""
    context = discrepancy.context
    passes = [loss.pass_name for loss in PRECISION_LOSSES if loss.pass_name in context.runner.executor.enabled_passes]
    return context.rerun_fused([*discrepancy.disabled_passes, *passes]).outputs if passes else {}


def _find_changed_elements(comparison: OutputComparison, lossless_outputs: Outputs) -> Array:
    """Return the elements from which disabling the lossy passes removes at least half of the error."""
    lossless = lossless_outputs.get(comparison.label)
    if lossless is None or lossless.shape != comparison.actual.shape:
        return np.ones((), bool)
    return np.asarray(compute_absolute_error(lossless, comparison.actual) >= comparison.absolute_error / 2)


def get_precision_losses(discrepancy: Discrepancy) -> dict[str, Perturbation]:
    """Return, by value name, the error that the active lossy passes may introduce."""
    dataflow = Dataflow(discrepancy.context.value_ranges)
    perturbations: dict[str, Perturbation] = {}
    for loss in PRECISION_LOSSES:
        for name, perturbation in loss.find_sites(dataflow):
            is_numeric = name in dataflow.types and dataflow.types[name].dtype.kind in "fiuV"
            # `_is_active` may cost a run, so it is called only once a site exists.
            if is_numeric and _is_active(loss, discrepancy):
                perturbations[name] = perturbations.get(name, Perturbation()) | perturbation.scale(PERTURBATION_SCALE)
    return perturbations


def _is_active(loss: PrecisionLoss, discrepancy: Discrepancy) -> bool:
    context, target = discrepancy.context, discrepancy.context.target
    if loss.enabled_by:
        return dict(target.session_config).get(loss.enabled_by) == "1"
    if loss.pass_name not in target.spec.lossy_passes:
        return False
    if target.spec.pass_tracing is PassTracing.NONE:
        return True
    # The list is empty if the run was not traced.
    fired_passes = discrepancy.actual.fired_passes or context.get_fired_passes(discrepancy.disabled_passes)
    return loss.pass_name in fired_passes
