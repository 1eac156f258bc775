from hypothesis import HealthCheck, given, reject, settings, strategies

from fusefuzz import family
from fusefuzz.programs.errors import RejectionError
from fusefuzz.strategies.choices import ReplayChoiceSource
from fusefuzz.strategies.generation import generate_program
from fusefuzz.strategies.hypothesis_bridge import HypothesisChoiceSource, create_program_strategy
from fusefuzz.strategies.program_seed import compute_checksum
from fusefuzz.strategies.registry import FAMILIES

MAX_OPSET = 28


@family()
def drawn_width(builder):
    return -builder.input([builder.draw(strategies.integers(1, 9))])


@settings(max_examples=100, suppress_health_check=list(HealthCheck))
@given(strategies.sampled_from(list(FAMILIES.values())) | strategies.just(drawn_width), strategies.data())
def test_hypothesis_and_direct_replay_give_the_same_program(selected_family, data):
    drawn_choices = HypothesisChoiceSource(data.draw, name_suffix="_00")
    try:
        expected = generate_program(drawn_choices, selected_family, MAX_OPSET)
    except RejectionError:
        reject()
    replayed_choices = ReplayChoiceSource(0, drawn_choices.recorded_choices)
    replayed = generate_program(replayed_choices, selected_family, MAX_OPSET)
    assert compute_checksum(replayed.compiled) == compute_checksum(expected.compiled)
    assert replayed_choices.recorded_choices == drawn_choices.recorded_choices


@given(create_program_strategy(FAMILIES["gelu"], 13, mutate=False))
def test_strategy_passes_its_options_to_the_generator(generated):
    assert generated.compiled.program.opset <= 13
    assert generated.mutations == []


@given(create_program_strategy(drawn_width, 13, mutate=False))
def test_family_draws_from_a_strategy_in_a_users_test(generated):
    (value,) = generated.compiled.inputs.values()
    assert 1 <= value.size <= 9
