"""Finds the conditions of a failure: the features of a program whose removal eliminates it."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial

from ..programs import edits
from ..programs.build import CompiledProgram
from ..programs.program import Program
from .constant_conditions import is_constant_assumed
from .experiments import EditEffect, fails_after_edit, measure_effect
from .features import Feature, FeatureKey, Specificity, apply_edits, extract_features, extract_parameter_features
from .reduction_state import ReductionState
from .stale_annotations import STALE_ANNOTATION_IDENTITY, describe_stale_annotation

# The smallest dimension size at which the order of axes matters.
UNIFORM_SIZE = 2
# Each edit costs an evaluation, and a large program has many for one identity.
MAX_EDITS_PER_IDENTITY = 16


@dataclass(frozen=True)
class Condition:
    # `Feature.identity` and `Feature.text`.
    identity: str
    text: str
    # Whether the feature is unusual, and the culprit's result is correct without it. Removing any other condition
    # would eliminate most failures of the culprit, whatever their cause.
    is_specific: bool
    # What the conditions of two reduced programs are compared by. It is `identity`, unless an experiment has shown
    # that the program fails in the same way with another feature.
    canonical_identity: str


def find_conditions(state: ReductionState) -> list[Condition]:
    """Return the conditions that an experiment shows to be necessary, sorted by text."""
    # Every edit serializes the program again. If that alone eliminates the failure, no edit shows anything.
    if not fails_after_edit(state, keep_program):
        text = describe_stale_annotation(state)
        return [Condition(STALE_ANNOTATION_IDENTITY, text, True, STALE_ANNOTATION_IDENTITY)] if text else []
    features = list(extract_features(state.compiled, state.get_values))
    parameters = list(extract_parameter_features(state.compiled))
    constants = [feature for feature in parameters if feature.key == FeatureKey.ASSUMED_CONSTANT]
    # Each group is tested only if the earlier ones have no specific condition.
    groups = (
        [*(feature for feature in features if feature.specificity > Specificity.MINIMAL), *constants],
        [feature for feature in parameters if feature.key != FeatureKey.ASSUMED_CONSTANT],
        [feature for feature in features if feature.specificity == Specificity.MINIMAL],
    )
    conditions: dict[str, Condition] = {}
    for group in groups:
        if not any(condition.is_specific for condition in conditions.values()):
            conditions = _test_features(state, group) | conditions
    if not any(condition.is_specific for condition in conditions.values()):
        conditions |= _test_at_uniform_size(state, features)
    return sorted(conditions.values(), key=lambda condition: condition.text)


def restore_conditions(
    compiled: CompiledProgram, conditions: Iterable[Condition], texts: Collection[str]
) -> list[Condition]:
    """Add the features of `compiled` that have one of `texts`, which an earlier experiment showed to be necessary.

    If the program now fails without such a feature too, the target has a second bug, which must not become known.
    """
    restored = {
        feature.identity: _create_condition(feature, EditEffect.ELIMINATED)
        for feature in (*extract_features(compiled), *extract_parameter_features(compiled))
        if feature.text in texts
    }
    restored |= {condition.identity: condition for condition in conditions}
    return sorted(restored.values(), key=lambda condition: condition.text)


def keep_program(program: Program) -> None:
    """The edit of a control experiment."""


def _test_features(state: ReductionState, features: Iterable[Feature]) -> dict[str, Condition]:
    conditions, edit_counts = {}, Counter[str]()
    for feature in features:
        identity = feature.identity
        edit_counts[identity] += 1
        if not identity or identity in conditions or edit_counts[identity] > MAX_EDITS_PER_IDENTITY:
            continue
        if condition := _test_feature(state, feature):
            conditions[identity] = condition
    return conditions


def _test_feature(state: ReductionState, feature: Feature) -> Condition | None:
    if feature.key == FeatureKey.ASSUMED_CONSTANT:
        return _create_condition(feature, EditEffect.ELIMINATED) if is_constant_assumed(state, feature) else None
    effect = measure_effect(state, state.apply_edit(feature.normalizing_edit))
    # A pass may need a common feature merely to match, so the culprit must still fire without that feature.
    is_unusual = feature.specificity == Specificity.HIGH or feature.bypasses_guards
    required_effect = EditEffect.CULPRIT_INACTIVE if is_unusual else EditEffect.ELIMINATED
    if effect < required_effect:
        return None
    condition = _create_condition(feature, effect)
    if feature.substitute and fails_after_edit(state, feature.substitute.edit):
        return replace(condition, canonical_identity=feature.substitute.identity)
    return condition


def _create_condition(feature: Feature, effect: EditEffect) -> Condition:
    is_specific = effect == EditEffect.ELIMINATED and feature.specificity > Specificity.LOW
    return Condition(feature.identity, feature.text, is_specific, feature.identity)


def _test_at_uniform_size(state: ReductionState, features: Iterable[Feature]) -> dict[str, Condition]:
    """Test features such as `transA`, whose removal gives a valid program only if all dimensions are equal."""
    candidates = [
        feature
        for feature in features
        if feature.text and feature.specificity > Specificity.LOW and not state.apply_edit(feature.normalizing_edit)
    ]
    if not candidates or not state.predicate.has_any_failure(state.apply_edit(_make_sizes_uniform)):
        return {}
    conditions = {}
    for feature in candidates:
        edited = state.apply_edit(partial(apply_edits, [_make_sizes_uniform, feature.normalizing_edit]))
        if measure_effect(state, edited) == EditEffect.ELIMINATED:
            conditions[feature.identity] = _create_condition(feature, EditEffect.ELIMINATED)
    return conditions


def _make_sizes_uniform(program: Program) -> None:
    sizes = {size for value in edits.get_data_tensors(program).values() for size in value.shape}
    for size in sorted(sizes - {0, UNIFORM_SIZE}):
        edits.resize_dimension(program, size, UNIFORM_SIZE)
