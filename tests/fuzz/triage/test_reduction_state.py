from dataclasses import replace
from functools import partial

import pytest
from support.triage import create_state, list_node_operators

from fusefuzz.programs.errors import NotApplicableError
from fusefuzz.triage.reducer.nodes import bypass_node


@pytest.fixture
def state():
    return create_state("(float[1] x) => (float[1] y) { t = Floor(x) y = Relu(t) }", x=[-1.5])


def test_only_edit_that_keeps_failure_is_accepted(state):
    assert not state.try_edit(partial(bypass_node, 1, "t"))
    assert state.try_edit(partial(bypass_node, 0, "x"))
    assert (list_node_operators(state.current_program), state.failure.difference.largest) == (["Relu"], "1.5")


def test_visited_program_is_not_accepted_again(state):
    original = state.compiled
    assert state.try_edit(partial(bypass_node, 0, "x"))
    assert not state.try_program(original)


def test_inapplicable_edit_gives_no_program(state):
    def refuse(program):
        raise NotApplicableError

    assert state.apply_edit(refuse) is None


def test_rejected_predicate_leaves_state_unchanged(state):
    predicate, smaller = state.predicate, state.apply_edit(partial(bypass_node, 0, "x"))
    assert not state.try_program(smaller, replace(predicate, culprit=["unrelated"]))
    assert state.predicate is predicate


def test_values_follow_current_program(state):
    assert state.get_values(["t"])["t"].tolist() == [-2]
    assert state.try_edit(lambda program: setattr(program.nodes[0], "op", "Ceil"))
    assert state.get_values(["t"])["t"].tolist() == [-1]
