"""Shrinks the choice sequence of a generated program with Hypothesis."""

import contextlib
from collections.abc import Sequence

from hypothesis.errors import Flaky
from hypothesis.strategies import SearchStrategy

from ..strategies.choice_protocol import ChoiceSource
from ..strategies.generation import GeneratedProgram
from ..strategies.hypothesis_backend import StopTestRun, run_test
from ..targets.executor import DeadlineExceededError
from .features import get_feature_identities
from .reduction_state import ReductionState

# Hypothesis takes only the large steps, such as dropping a mutation, because the graph reducer is far cheaper for
# the rest. The limit is a count and not a duration, so that every machine reaches the same program.
MAX_SHRINK_CALLS = 16


class _FailureReproducedError(Exception):
    pass


def shrink_choices(
    state: ReductionState, strategy: SearchStrategy[GeneratedProgram], choices: ChoiceSource, mutations: Sequence[str]
) -> None:
    """`choices` makes `strategy` generate the current program of `state`, which has `mutations`."""
    call_count = 0
    initial_node_count, initial_features = (
        len(state.current_program.list_all_nodes()),
        get_feature_identities(state.compiled),
    )

    def check_candidate(generated: GeneratedProgram) -> None:
        nonlocal call_count
        call_count += 1
        if call_count > MAX_SHRINK_CALLS:
            raise StopTestRun
        candidate = generated.compiled
        node_count = len(candidate.program.list_all_nodes())
        # A simpler choice can select another mutation or feature, and so trigger another bug of the same pass.
        if node_count > initial_node_count or not set(generated.mutations) <= set(mutations):
            return
        try:
            if not (
                get_feature_identities(candidate) <= initial_features and state.predicate.reproduces_failure(candidate)
            ):
                return
        except DeadlineExceededError:
            raise StopTestRun from None
        if node_count <= len(state.current_program.list_all_nodes()):
            state.try_program(candidate)
        raise _FailureReproducedError

    # Hypothesis raises Flaky if a failure does not recur. The graph reducer then continues from `state`.
    with contextlib.suppress(_FailureReproducedError, Flaky):
        run_test(check_candidate, strategy, [choices])
