"""Tests whether a pass assumes the value of a scalar constant without checking it."""

from dataclasses import replace

from ..records.reasons import Symptom
from .error_size import has_gross_error
from .experiments import EditEffect, fails_after_edit, measure_effect
from .features import Feature
from .features.constants import ARBITRARY_VALUE, MASK_FILL_VALUE, ConstantEdit
from .reduction_state import ReductionState

# Values that occur in no pattern. The integer is a valid exponent for a negative base.
ARBITRARY_VALUES = (ARBITRARY_VALUE, 4.0)
# A constant is assumed only if values at these offsets from it still fail. A factor is offset in both directions,
# because a smaller factor reduces any error.
FACTOR_OFFSETS = (0.2, -0.03)
EXPONENT_OFFSETS = (2.0,)


def is_constant_assumed(state: ReductionState, feature: Feature) -> bool:
    """Return whether every value of the operand fails, except for the pattern constant of `feature`."""
    edit = feature.normalizing_edit
    if state.failure.symptom != Symptom.WRONG_VALUE or not isinstance(edit, ConstantEdit):
        return False

    def fails_with(value: float) -> bool:
        return fails_after_edit(state, replace(edit, new_value=value))

    constant = edit.new_value
    # An identity element eliminates any defect in how the operand is applied, so it shows no assumption.
    is_identity_element = constant == 1 and edit.operator in ("Mul", "Div", "Pow")
    if not edit.is_loose_match and (is_identity_element or not any(map(fails_with, ARBITRARY_VALUES))):
        return False
    edited = state.apply_edit(edit)
    # Most pattern constants leave the failure as it is, and applying every tolerance rule to each would be slow.
    if not edited or has_gross_error(state.evaluator, edited):
        return False
    if measure_effect(state, edited, accept_rounding=False) != EditEffect.ELIMINATED:
        return False
    # All large negative values mask alike, so no neighbor of the fill value would fail.
    if edit.is_loose_match or constant == MASK_FILL_VALUE:
        return True
    offsets = EXPONENT_OFFSETS if edit.operator == "Pow" else FACTOR_OFFSETS
    return all(fails_with(constant + offset) for offset in offsets)
