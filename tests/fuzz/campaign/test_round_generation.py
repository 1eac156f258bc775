from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import settings, strategies

from fusefuzz import UsageError, family
from fusefuzz.campaign import round_generation
from fusefuzz.campaign.config import CampaignConfig
from fusefuzz.campaign.scheduler import ROUND_SIZE, RoundPlan
from fusefuzz.strategies.program_seed import ProgramSeed
from fusefuzz.strategies.registry import FAMILIES


@family()
def drawn_shape(builder):
    return -builder.input(builder.draw(strategies.lists(strategies.integers(1, 4), max_size=3)))


@pytest.fixture
def generate_programs(monkeypatch):
    def generate(selected_family, parents=(), rejected=None):
        name = selected_family.name
        monkeypatch.setattr(round_generation, "load_campaign_families", lambda config: {name: selected_family})
        plan = RoundPlan({name: 1}, parents={name: parents})
        rejected = Counter() if rejected is None else rejected
        return round_generation.generate_round(CampaignConfig(seed=0), 21, 0, plan, rejected)

    return generate


@pytest.mark.parametrize("selected_family", [FAMILIES["conv-act"], drawn_shape], ids=lambda entry: entry.name)
def test_seed_of_a_fresh_or_derived_program_replays_alone(generate_programs, selected_family):
    parents = [program.generated.choices for program in generate_programs(selected_family)]
    programs = generate_programs(selected_family, parents)
    assert {program.has_parent for program in programs} == {False, True}
    for program in programs:
        replayed = ProgramSeed.parse(str(program.get_checksummed_seed())).regenerate(selected_family)
        assert replayed.compiled.serialized_model == program.generated.compiled.serialized_model


def test_programs_do_not_depend_on_the_hypothesis_profile(generate_programs):
    expected = [program.seed for program in generate_programs(FAMILIES["gelu"])]
    previous_profile = settings.get_current_profile_name()
    settings.load_profile("ci")
    try:
        assert [program.seed for program in generate_programs(FAMILIES["gelu"])] == expected
    finally:
        settings.load_profile(previous_profile)


def test_program_may_have_more_choices_than_hypothesis_allows(generate_programs, monkeypatch):
    monkeypatch.setattr(RoundPlan, "program_count", 1)
    long_family = family(name="long")(lambda builder: -builder.fed([float(builder.size()) for _ in range(9000)]))
    (program,) = generate_programs(replace(long_family, composes=False))
    assert len(program.seed.choices) > 9000


def test_start_of_a_round_has_each_family():
    plan = RoundPlan({"div-mul": 1, "not-where": 1})
    programs = round_generation.generate_round(CampaignConfig(seed=0), 21, 0, plan, Counter())
    assert {program.seed.family for program in programs[:12]} == plan.family_weights.keys()


def test_rejections_are_counted(generate_programs):
    rejected = Counter()
    rejecting_family = family(name="rejecting", composes=False)(lambda builder: builder.require(False, "never"))
    assert generate_programs(rejecting_family, rejected=rejected) == []
    assert rejected == {"never": ROUND_SIZE}


def test_exception_in_a_users_family_names_its_line(generate_programs):
    with pytest.raises(UsageError, match=r"broken failed at .*test_round_generation.py, line \d+: ZeroDivisionError"):
        generate_programs(family(name="broken")(lambda builder: 1 / 0))


def test_mutation_with_probability_zero_is_not_evaluated():
    def list_mutations(probabilities):
        plan = RoundPlan({"gemm": 1}, mutation_probabilities=probabilities)
        programs = round_generation.generate_round(CampaignConfig(seed=0), 21, 0, plan, Counter())
        return Counter(key for program in programs for key in program.generated.mutations)

    ((most_common, _),) = list_mutations({}).most_common(1)
    remaining = list_mutations({most_common: 0.0})
    assert remaining and most_common not in remaining
