"""Detects a reduction step that replaces the bug of a program with another one."""

from collections.abc import Sequence

import numpy as np

from ..oracle.comparison import Outputs, are_outputs_identical
from ..targets.jobs import UnfusedJob
from .rewrite import RewriteObserver

# Passes insert these around the node that they create, depending on types, ranks and neighbors.
ADAPTER_OPERATORS = frozenset({"Cast", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "quantizer"})
# An edit that keeps the meaning of a program changes its outputs by less than this, through rounding.
ROUNDING_TOLERANCE = 1e-3


def creates_other_operators(before: RewriteObserver, after: RewriteObserver, culprit: Sequence[str]) -> bool:
    """Return whether `culprit` takes another branch on the edited program, such as QLinearAdd for QLinearMul."""
    # The optimized models alone show that most edits create nothing new, and the rewrites would take two more runs.
    old_operators, new_operators = before.get_added_operators(), after.get_added_operators()
    if old_operators is not None and new_operators is not None and new_operators <= old_operators | ADAPTER_OPERATORS:
        return False
    old_rewrite = before.get_rewrite(culprit)
    new_rewrite = after.get_rewrite(culprit) if old_rewrite else None
    return bool(old_rewrite and new_rewrite and new_rewrite.created - old_rewrite.created - ADAPTER_OPERATORS)


def is_edit_ignored(before: RewriteObserver, after: RewriteObserver) -> bool:
    """Return whether an edit changed the unfused outputs only. It then causes a wrong value of its own."""
    fused_outputs = before.get_fused_result().outputs
    if not fused_outputs or not are_outputs_identical(fused_outputs, after.get_fused_result().outputs):
        return False
    old_outputs, new_outputs = _run_unfused(before), _run_unfused(after)
    return any(
        not np.allclose(value, new_outputs[label], ROUNDING_TOLERANCE, ROUNDING_TOLERANCE, equal_nan=True)
        for label, value in old_outputs.items()
        if value.dtype.kind in "fiub" and label in new_outputs and value.shape == new_outputs[label].shape
    )


def _run_unfused(observer: RewriteObserver) -> Outputs:
    compiled, evaluator = observer.compiled, observer.evaluator
    inputs = evaluator.target.select_inputs(compiled.program)
    return evaluator.runner.run_job(UnfusedJob(compiled.serialized_model, inputs)).outputs
