"""Applies the reduction stages until none makes progress."""

from collections.abc import Callable, Iterator
from functools import partial

from ...programs import edits
from ...programs.edits import Edit
from ..features import extract_features, get_hoist_features
from ..features.parameters import MAX_TYPICAL_SIZE
from ..reduction_state import MAX_BYPASS_NODES, MAX_EXHAUSTIVE_NODES, ReductionState
from . import nodes, operators, tensors

# Yields candidate edits of the current program.
Stage = Callable[[ReductionState], Iterator[Edit]]

# If coarse reduction leaves more nodes, the failure needs them, and trying each edit on each node would take hours.
MAX_FINE_REDUCTION_NODES = 120
# A generated program needs a tenth of this. The limit ends the reduction of an intermittent failure.
MAX_EVALUATION_COUNT = 1500
# If no chunk can be cut from a large program that is split into this many, the culprit matches it as one pattern.
MAX_CHUNK_COUNT = 10


def propose_feature_normalizations(state: ReductionState) -> Iterator[Edit]:
    for feature in extract_features(state.compiled, state.get_values):
        if feature.is_simplification:
            yield feature.normalizing_edit


# Stages that seldom succeed come last, and run only when the earlier ones make no progress.
STAGES: tuple[Stage, ...] = (
    propose_feature_normalizations,
    nodes.propose_single_node_cuts,
    nodes.propose_node_removals,
    operators.propose_simpler_operators,
    operators.propose_duplicate_placeholders,
    operators.propose_transpose_sources,
    tensors.propose_unshared_quantization_parameters,
    tensors.propose_normalizations_with_shuffled_inputs,
)
# Run once each. Some features can be normalized only after the sizes around them have become equal.
FINAL_STAGES: tuple[Stage, ...] = (tensors.propose_smaller_sizes, propose_feature_normalizations)


def reduce_program(state: ReductionState) -> None:
    reduce_coarsely(state)
    run_stage(state, nodes.propose_branch_truncations)
    while len(state.current_program.list_all_nodes()) > MAX_FINE_REDUCTION_NODES:
        # Cuts apply only to the top-level graph, so a large subgraph must be hoisted first.
        hoisting_edits = (feature.normalizing_edit for feature in get_hoist_features(state.current_program))
        if not any(state.try_edit(edit) for edit in hoisting_edits):
            return
        reduce_coarsely(state)
    # Each evaluation of a large tensor is slow, and few failures need one.
    if any(
        max(value.shape, default=0) > MAX_TYPICAL_SIZE
        for value in edits.get_data_tensors(state.current_program).values()
    ):
        run_stage(state, tensors.propose_smaller_sizes)
    stage_index = 0
    while stage_index < len(STAGES) and state.predicate.evaluation_count < MAX_EVALUATION_COUNT:
        previous = state.compiled
        run_stage(state, STAGES[stage_index])
        stage_index = stage_index + 1 if state.compiled is previous else 0
    for stage in FINAL_STAGES:
        run_stage(state, stage)


def reduce_coarsely(state: ReductionState) -> None:
    """Remove outputs, and then contiguous ranges of nodes, from half of the graph down to single nodes."""
    run_stage(state, nodes.propose_output_removals)
    chunk_size = len(state.current_program.nodes) // 2
    while chunk_size:
        end, made_progress = len(state.current_program.nodes), False
        if end > max(MAX_BYPASS_NODES, MAX_CHUNK_COUNT * chunk_size):
            state.require_rewritten_nodes()
        while end > 0:
            start = max(end - chunk_size, 0)
            made_progress |= _try_cut(state, range(start, end))
            end = min(start, len(state.current_program.nodes))
        if chunk_size == 1 and not made_progress:
            return
        chunk_size = min((chunk_size + 1) // 2, len(state.current_program.nodes) // 2)


def _try_cut(state: ReductionState, node_indices: range) -> bool:
    program = state.current_program
    names = {program.nodes[node_index].outputs[0] for node_index in node_indices}
    is_large = len(program.nodes) > MAX_EXHAUSTIVE_NODES
    if not names.isdisjoint(state.get_pattern_names()):
        return False
    is_cut = state.try_edit(partial(nodes.cut_nodes, state, node_indices))
    if is_large and not is_cut and len(names) == 1:
        state.required_names |= names
    return is_cut


def run_stage(state: ReductionState, stage: Stage) -> None:
    """Try each edit once. After a success, the edits are proposed again and the search resumes at the same index."""
    resume_index = 0
    while state.predicate.evaluation_count < MAX_EVALUATION_COUNT:
        for index, edit in enumerate(stage(state)):
            if index >= resume_index and state.try_edit(edit):
                resume_index = index
                break
        else:
            return
