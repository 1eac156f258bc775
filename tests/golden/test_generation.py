"""Keys, definition order and random streams decide which program a seed generates."""

import random
from collections import Counter

import pytest
from support import run_cli

from fusefuzz.campaign.config import CampaignConfig
from fusefuzz.campaign.round_generation import generate_round
from fusefuzz.campaign.scheduler import create_unguided_plan
from fusefuzz.programs.errors import RejectionError
from fusefuzz.strategies.choice_mutation import mutate_choices
from fusefuzz.strategies.choice_protocol import ChoiceSequence
from fusefuzz.strategies.choices import RandomChoiceSource
from fusefuzz.strategies.generation import generate_program
from fusefuzz.strategies.program_seed import ProgramSeed, compute_checksum
from fusefuzz.strategies.registry import FAMILIES, WEIGHTED_MUTATIONS

MAX_OPSET = 26
SEEDS_PER_FAMILY = 12
PARENT = ChoiceSequence(bytes([1] * 30), (bytes([60, 1]),))


def describe_program(name, choices, compose):
    try:
        generated = generate_program(choices, FAMILIES[name], MAX_OPSET, compose=compose)
    except RejectionError as rejection:
        return rejection.reason
    return " ".join([f"{compute_checksum(generated.compiled):08x}", *generated.mutations])


@pytest.mark.slow
def test_family_keys_and_descriptions(assert_golden):
    lines = run_cli("list", "families", status=0).stdout.splitlines()
    assert_golden("families", dict(line.split(maxsplit=1) for line in lines))


def test_mutation_keys_and_weights(assert_golden):
    assert_golden("mutations", {mutation.key: mutation.weight for mutation in WEIGHTED_MUTATIONS})


@pytest.mark.slow
def test_program_checksums(assert_golden):
    """Covers unmutated, mutated and composed programs, and programs that derive from a parent."""
    programs = {}
    for family_index, name in enumerate(FAMILIES):
        numbers = range(family_index * 1000 + 1, family_index * 1000 + 1 + SEEDS_PER_FAMILY)
        sources = [RandomChoiceSource(number) for number in numbers]
        sources += [mutate_choices(random.Random(number), number, [PARENT]) for number in numbers[:4]]
        programs[name] = [describe_program(name, source, index % 2 == 1) for index, source in enumerate(sources)]
    assert_golden("programs", programs)


def test_first_round_seeds(assert_golden):
    config = CampaignConfig(seed=0)
    generated = generate_round(config, MAX_OPSET, 0, create_unguided_plan(config), Counter())
    seeds = [str(program.get_checksummed_seed()) for program in generated]
    assert_golden("first_round", {str(index): seed for index, seed in enumerate(seeds)})


@pytest.mark.parametrize(
    ("text", "seed"),
    [
        ("gelu.28c.3f_AAEC.5d1e00c4", ProgramSeed("gelu", 28, True, 0x3F, bytes([0, 1, 2]), 0x5D1E00C4)),
        ("around-a.b.9.00_-_8.00000001", ProgramSeed("around-a.b", 9, False, 0, bytes([251, 255]), 1)),
    ],
)
def test_seed_text(text, seed):
    assert (ProgramSeed.parse(text), str(seed)) == (seed, text)
