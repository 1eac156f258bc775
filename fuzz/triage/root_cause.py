"""Moves from a failure to the failure that causes it, so that different triggers of one bug give one finding."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..oracle.verdict import Failed
from ..programs import edits
from ..programs.build import CompiledProgram
from ..programs.program import DEFAULT_OPSET
from ..records.reasons import Symptom
from .features import FeatureKey, extract_features, get_feature_identities, get_hoist_features
from .pass_isolation import is_acceptable_without, is_small, list_other_passes, optimize_with_only
from .reducer.driver import MAX_FINE_REDUCTION_NODES
from .reducer.nodes import PLACEHOLDER_OPERATOR, bypass_node, replace_node
from .reduction_state import ReductionState

# An error message starts with the stage that raised it. A suffix of this length identifies the cause at any stage.
MESSAGE_SUFFIX_LENGTH = 50
# onnxruntime's suffixes for a pass that is registered at two optimization levels.
LEVEL_SUFFIXES = ("L1", "L2")


def move_toward_root_cause(state: ReductionState) -> bool:
    """Take one step, which may change the symptom or the culprit, or enlarge the program. Return False if none does."""
    return (
        _move_to_original_symptom(state)
        or _move_to_other_culprit(state)
        or bypass_enabling_pass(state, allow_growth=True)
    )


def bypass_enabling_pass(state: ReductionState, *, allow_growth: bool = False) -> bool:
    """Continue from the output of a pass that only produces the culprit's input."""
    if not (state.culprit and is_small(state.compiled)):
        return False
    excluded_passes = (*state.culprit, *state.predicate.enabling_passes)
    for name in state.evaluator.trace_passes(state.compiled, state.failure):
        optimized = None if name in excluded_passes else optimize_with_only(state, [name])
        if not optimized:
            continue
        is_smaller = len(optimized.program.list_all_nodes()) < len(state.current_program.list_all_nodes())
        is_eligible = is_smaller or (allow_growth and is_acceptable_without(state, [name]))
        if is_eligible and _try_culprit(state, optimized, state.culprit, [name]):
            return True
    return False


def _move_to_other_culprit(state: ReductionState) -> bool:
    """Move to the culprit's registration for the default opset, or to a pass that fails on its correct output."""
    if not (state.culprit and is_small(state.compiled)):
        return False
    if any(name.endswith(LEVEL_SUFFIXES) for name in state.culprit) and state.current_program.opset != DEFAULT_OPSET:
        normalize = state.evaluator.target.spec.normalize_pass_names
        converted = state.apply_edit(partial(edits.convert_opset, opset=DEFAULT_OPSET))
        if converted and normalize(culprit := _find_culprit(state, converted)) == normalize(state.culprit):
            return _try_culprit(state, converted, culprit)
    if not is_acceptable_without(state, list_other_passes(state, state.culprit)):
        return False
    optimized = optimize_with_only(state, state.culprit)
    if not optimized:
        return False
    culprit = _find_culprit(state, optimized)
    return set(state.culprit).isdisjoint(culprit) and _try_culprit(state, optimized, culprit, state.culprit)


def _move_to_original_symptom(state: ReductionState) -> bool:
    """Move to a failure with another symptom, of which the current failure is a consequence."""
    program, symptom = state.current_program, state.failure.symptom
    if state.failure.tolerance_reason or symptom.terminates_process:
        return False
    # Any failure inside a subgraph is reported as an error of the enclosing node.
    for feature in get_hoist_features(program):
        if _try_symptom(state, state.apply_edit(feature.normalizing_edit)):
            return True
    if len(program.list_all_nodes()) > MAX_FINE_REDUCTION_NODES:
        return False
    return (symptom == Symptom.RUN_ERROR and _move_to_load_error(state)) or _remove_final_consumer(state)


def _move_to_load_error(state: ReductionState) -> bool:
    """A kernel rejects an invalid operand at load time if it is a constant, and at run time if it is an input."""
    message_suffix = state.failure.detail.strip()[-MESSAGE_SUFFIX_LENGTH:]
    for feature in extract_features(state.compiled):
        if feature.key == FeatureKey.NON_CONSTANT_OPERAND:
            edited = state.apply_edit(feature.normalizing_edit)
            has_same_message = edited and message_suffix in state.evaluator.run_fused(edited).message
            if has_same_message and _try_symptom(state, edited, Symptom.LOAD_ERROR):
                return True
    return False


def _remove_final_consumer(state: ReductionState) -> bool:
    """A wrong shape, or a wrong value that is used as a shape, causes some other symptom in its consumer."""
    program, symptom = state.current_program, state.failure.symptom
    consumers, producers = program.get_consumers(), program.get_producers()
    shape_operands, features = edits.get_shape_operands(program), get_feature_identities(state.compiled)
    original_symptoms = [Symptom.WRONG_SHAPE]
    if symptom == Symptom.LOAD_ERROR:
        # The fused kernel may itself reject the shapes that make its consumer fail to load.
        original_symptoms.append(Symptom.RUN_ERROR)
    for node_index, node in enumerate(program.nodes):
        if not consumers.keys().isdisjoint(node.outputs):
            continue
        for name in (name for name in node.inputs if name in producers):
            bypass = partial(bypass_node, node_index, name)
            if name in shape_operands and _try_symptom(state, state.apply_edit(bypass), Symptom.WRONG_VALUE):
                return True
            if symptom == Symptom.WRONG_SHAPE:
                continue
            for edit in (bypass, partial(replace_node, node_index, PLACEHOLDER_OPERATOR, [name])):
                edited = state.apply_edit(edit)
                has_no_new_feature = edited and get_feature_identities(edited) <= features
                if has_no_new_feature and _try_symptom(state, edited, *original_symptoms):
                    return True
    return False


def _try_culprit(
    state: ReductionState, candidate: CompiledProgram, culprit: list[str], enabling_passes: Sequence[str] = ()
) -> bool:
    """Move to `candidate` if `culprit` makes it fail even with `enabling_passes` disabled."""
    all_enabling_passes = [*state.predicate.enabling_passes, *enabling_passes]
    predicate = replace(state.predicate, culprit=culprit, enabling_passes=all_enabling_passes)
    return bool(culprit) and state.try_program(candidate, predicate)


def _try_symptom(state: ReductionState, candidate: CompiledProgram | None, *symptoms: Symptom) -> bool:
    """Move to `candidate` if the same culprit makes it fail with one of `symptoms`, or by default with any."""
    if not (candidate and state.culprit) or state.has_visited(candidate):
        return False
    verdict = state.predicate.create_program_evaluator(candidate).evaluate()
    if not isinstance(verdict, Failed) or verdict.tolerance_reason or (symptoms and verdict.symptom not in symptoms):
        return False
    return state.try_program(candidate, replace(state.predicate, failure=verdict))


def _find_culprit(state: ReductionState, candidate: CompiledProgram) -> list[str]:
    if not state.failure.is_reproduced_by(state.predicate.create_program_evaluator(candidate).evaluate()):
        return []
    return state.predicate.find_culprit(candidate, state.failure)
