"""Tests the effect of an edit on a failure, without changing the reduction state."""

from collections.abc import Callable
from enum import IntEnum

from ..oracle.tolerances.registry import CONCLUSIVE_REASONS
from ..oracle.verdict import Equivalent, Tolerated
from ..programs.build import CompiledProgram
from ..programs.edits import Edit
from ..records.reasons import Symptom, ToleranceReason
from .features import Feature, extract_features
from .reduction_state import ReductionState, apply_edit

# Each edit of `normalize_features` costs a compilation. No generated program needs this many.
MAX_NORMALIZATION_COUNT = 64


class EditEffect(IntEnum):
    """What an edit does to a failure, in order of increasing evidence about its cause."""

    # The program still fails, or has become invalid.
    NOT_ELIMINATED = 0
    CULPRIT_INACTIVE = 1
    # The culprit still fires, and its result is correct.
    ELIMINATED = 2


def fails_after_edit(state: ReductionState, edit: Edit) -> bool:
    edited = state.apply_edit(edit)
    return edited is not None and state.predicate.reproduces_failure(edited)


def measure_effect(
    state: ReductionState, edited: CompiledProgram | None, *, accept_rounding: bool = True
) -> EditEffect:
    """Without `accept_rounding`, a wrong value that is now tolerated as amplified rounding is not eliminated."""
    if not edited:
        return EditEffect.NOT_ELIMINATED
    verdict = state.predicate.create_program_evaluator(edited, state.culprit).evaluate()
    if isinstance(verdict, Tolerated) and state.failure.symptom == Symptom.WRONG_VALUE:
        is_accepted_rounding = accept_rounding and verdict.reason == ToleranceReason.AMPLIFIED_ROUNDING
        is_eliminated = verdict.reason in CONCLUSIVE_REASONS or is_accepted_rounding
    else:
        is_eliminated = isinstance(verdict, Equivalent | Tolerated)
    if not is_eliminated:
        return EditEffect.NOT_ELIMINATED
    is_inactive = state.culprit and set(state.culprit).isdisjoint(verdict.fired_passes)
    return EditEffect.CULPRIT_INACTIVE if is_inactive else EditEffect.ELIMINATED


def normalize_features(state: ReductionState, is_selected: Callable[[Feature], bool]) -> CompiledProgram:
    """Return the current program after every applicable edit of the selected features."""
    compiled, skipped_count = state.compiled, 0
    for _ in range(MAX_NORMALIZATION_COUNT):
        # An edit invalidates the node indices in the others, so the features are extracted again.
        features = [feature for feature in extract_features(compiled, state.get_values) if is_selected(feature)]
        for feature in features[skipped_count:]:
            if edited := apply_edit(compiled, feature.normalizing_edit):
                compiled = edited
                break
            skipped_count += 1
        else:
            break
    return compiled
