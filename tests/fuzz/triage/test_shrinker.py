from hypothesis import strategies
from support.faulty_passes import wrong_value
from support.stubs import apply_passes, create_stub_evaluator
from support.triage import list_node_operators

import fusefuzz
from fusefuzz.strategies.choices import RandomChoiceSource, ReplayChoiceSource
from fusefuzz.strategies.generation import generate_program
from fusefuzz.strategies.hypothesis_bridge import create_program_strategy
from fusefuzz.triage.predicate import FailurePredicate
from fusefuzz.triage.reduction_state import ReductionState
from fusefuzz.triage.shrinker import shrink_choices


@fusefuzz.family(since=17)
def relu_then_chain(builder):
    # The simplest choices give no Relu, so that the result must come from shrinking the replayed choices.
    value = builder.op(builder.pick(["Abs", *["Relu"] * 20]), builder.input([2], within=(-2, -1)))
    for _ in range(builder.draw(strategies.integers(0, 9))):
        value = builder.Neg(value)
    return value


def test_shrinking_choices_removes_optional_nodes():
    choice_source = RandomChoiceSource(0)
    compiled = generate_program(choice_source, relu_then_chain, 17, mutate=False).compiled
    assert len(compiled.program.nodes) > 2
    evaluator = create_stub_evaluator(apply_passes(faulty=wrong_value))
    state = ReductionState(compiled, FailurePredicate(evaluator, evaluator.evaluate_program(compiled)))
    strategy = create_program_strategy(relu_then_chain, 17, mutate=False, is_replayed=True)
    shrink_choices(state, strategy, ReplayChoiceSource(0, choice_source.recorded_choices), [])
    assert list_node_operators(state.current_program) == ["Relu"]
