"""The experiments that tie an unreduced failure to a signature, at a fraction of the cost of triage."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice

from ..oracle.evaluator import Evaluator
from ..oracle.verdict import Failed, is_acceptable
from ..programs import dtypes, edits
from ..programs.build import CompiledProgram
from ..programs.program import Node, Program
from ..records.reasons import Symptom
from .conditions import MAX_EDITS_PER_IDENTITY, Condition
from .experiments import EditEffect, measure_effect, normalize_features
from .features import Feature, extract_features, extract_parameter_features, get_operator_kind
from .intermittent import is_repeatable
from .predicate import FailurePredicate
from .reducer.nodes import PLACEHOLDER_OPERATOR, cut_nodes
from .reduction_state import ReductionState
from .rewrite import PLACEHOLDER_OPERATORS, Rewrite, RewriteObserver, list_operators
from .signature import Signature


class FailureMatcher:
    """Compares one failing program with signatures, and runs each experiment at most once."""

    def __init__(self, evaluator: Evaluator, compiled: CompiledProgram, failure: Failed) -> None:
        evaluator = evaluator.set_result_reuse(failure.symptom != Symptom.NONDETERMINISTIC)
        self._state = ReductionState(compiled, FailurePredicate(evaluator, failure))
        self._observer = RewriteObserver(evaluator, compiled)
        self._evaluate = self._state.predicate.create_program_evaluator(compiled).evaluate
        self._corrected_programs: dict[tuple[tuple[str, ...], str, bool], CompiledProgram | None] = {}

    def matches(self, signature: Signature) -> bool:
        """Return whether the failure is a hit of `signature`, which fits its profile."""
        culprit, state = signature.culprit, self._state
        if signature.profile.is_intermittent:
            # One run of an experiment proves nothing about such a failure.
            fired_passes = state.failure.fired_passes
            has_culprit = not (culprit and fired_passes) or not set(culprit).isdisjoint(fired_passes)
            return has_culprit and not is_repeatable(state.evaluator, state.compiled, state.failure)
        own_rewrite = self._get_own_rewrite(culprit)
        if own_rewrite and own_rewrite != signature.rewrite:
            return False
        return (
            self.has_conditions(culprit, signature.conditions)
            and self.get_rewrite(culprit, signature.conditions) == signature.rewrite
            and self._has_culprit(culprit)
            and self._fails_without_other_operators(signature)
            and self._fails_without_other_features(signature)
        )

    def has_conditions(self, culprit: Sequence[str], conditions: Sequence[Condition]) -> bool:
        """Return whether the removal of each condition makes the whole program pass, so that it has no second bug."""
        return all(self._remove_condition(culprit, condition) for condition in conditions)

    def get_rewrite(self, culprit: Sequence[str], conditions: Sequence[Condition]) -> Rewrite | None:
        if own_rewrite := self._get_own_rewrite(culprit):
            return own_rewrite
        for condition in conditions:
            if condition.is_specific and (corrected := self._remove_condition(culprit, condition)):
                return RewriteObserver(self._state.evaluator, corrected).get_rewrite(culprit)
        return None

    @cached_property
    def _features(self) -> list[Feature]:
        compiled = self._state.compiled
        return [*extract_features(compiled, self._state.get_values), *extract_parameter_features(compiled)]

    def _get_own_rewrite(self, culprit: Sequence[str]) -> Rewrite | None:
        return None if self._state.failure.symptom.terminates_process else self._observer.get_rewrite(culprit)

    def _has_culprit(self, culprit: Sequence[str]) -> bool:
        if culprit:
            return is_acceptable(self._evaluate(culprit))
        passes = self._state.evaluator.enabled_passes
        return not passes or not is_acceptable(self._evaluate(passes))

    def _fails_without_other_features(self, signature: Signature) -> bool:
        """A failure that needs a feature which the finding's reproducer lacks has a cause of its own."""
        shared, state = {"", *signature.profile.features}, self._state
        normalized = normalize_features(
            state, lambda feature: feature.is_simplification and feature.identity not in shared
        )
        return normalized is state.compiled or state.predicate.reproduces_failure(normalized)

    def _fails_without_other_operators(self, signature: Signature) -> bool:
        """Without a specific condition, only its operators distinguish a finding from other bugs of the rewrite."""
        state, operators = self._state, signature.profile.operators
        if signature.is_specific or operators.issuperset(list_operators(state.current_program)):
            return True
        for add_consumers in (False, True):
            edited = state.apply_edit(partial(_cut_other_operators, state, operators, add_consumers))
            has_only_operators = edited and operators.issuperset(list_operators(edited.program))
            if edited and has_only_operators and state.predicate.reproduces_failure(edited):
                return True
        return False

    def _remove_condition(self, culprit: Sequence[str], condition: Condition) -> CompiledProgram | None:
        """Return an edited program that lacks `condition` and passes, or None if there is none."""
        key = (tuple(culprit), condition.identity, condition.is_specific)
        if key not in self._corrected_programs:
            state = ReductionState(self._state.compiled, replace(self._state.predicate, culprit=culprit))
            required_effect = EditEffect.ELIMINATED if condition.is_specific else EditEffect.CULPRIT_INACTIVE
            candidates = self._generate_edited_programs(condition.identity)
            passing = (edited for edited in candidates if measure_effect(state, edited) >= required_effect)
            self._corrected_programs[key] = next(passing, None)
        return self._corrected_programs[key]

    def _generate_edited_programs(self, identity: str) -> Iterator[CompiledProgram | None]:
        features = [feature for feature in self._features if feature.identity == identity]
        for feature in islice(features, MAX_EDITS_PER_IDENTITY):
            yield self._state.apply_edit(feature.normalizing_edit)
        if len(features) > 1:
            # The bug may occur at several nodes.
            yield normalize_features(
                self._state, lambda feature: feature.is_simplification and feature.identity == identity
            )


def _cut_other_operators(
    state: ReductionState, operators: frozenset[str], add_consumers: bool, program: Program
) -> None:
    """With `add_consumers`, a placeholder reads each new output, because many passes skip a graph output."""
    kept_operators, old_outputs, types = operators | PLACEHOLDER_OPERATORS, program.outputs, state.compiled.types
    indices = [index for index, node in enumerate(program.nodes) if get_operator_kind(node.op) not in kept_operators]
    cut_nodes(state, indices, program)
    unique_names = edits.generate_unique_names(program, "read")
    for output_index, name in enumerate(program.outputs):
        if add_consumers and name not in old_outputs and name in types and dtypes.is_float(types[name].dtype):
            program.outputs[output_index] = next(unique_names)
            program.nodes.append(Node(PLACEHOLDER_OPERATOR, [name], [program.outputs[output_index]]))
