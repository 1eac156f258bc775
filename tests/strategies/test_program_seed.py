from dataclasses import replace

import pytest
from hypothesis import given, strategies
from support import build_program

from fusefuzz import UsageError
from fusefuzz.strategies.program_seed import ProgramSeed, compute_checksum
from fusefuzz.strategies.registry import FAMILIES

SEEDS = strategies.builds(
    ProgramSeed,
    family=strategies.text("abc-.1", min_size=1),
    max_opset=strategies.integers(7, 99),
    compose=strategies.booleans(),
    number=strategies.integers(0, 250),
    choices=strategies.binary(),
    checksum=strategies.integers(0, 2**32 - 1),
)


@given(SEEDS)
def test_seed_text_round_trips(seed):
    assert ProgramSeed.parse(f" {seed}\n") == seed


@pytest.mark.parametrize("text", ["", "12", "gelu.17.1f", "gelu.17.1f.123", "gelu.17.1f_A.00000001"])
def test_malformed_seed_is_a_usage_error(text):
    with pytest.raises(UsageError, match="not a program seed"):
        ProgramSeed.parse(text)


@pytest.mark.parametrize("text", ["gelu.28c.9a41c07be2.5d1e00c4", "conv-act.17.1fp2a.00000001"])
def test_seed_of_an_older_version_is_refused(text):
    with pytest.raises(UsageError, match=r"draws differently\. Replay the finding's directory"):
        ProgramSeed.parse(text)


def test_regenerate_verifies_the_checksum():
    family = FAMILIES["gelu"]
    seed = ProgramSeed("gelu", 17, compose=False, number=1)
    checksum = compute_checksum(seed.generate(family).compiled)
    assert compute_checksum(replace(seed, checksum=checksum).regenerate(family).compiled) == checksum
    with pytest.raises(UsageError, match="draws differently"):
        replace(seed, checksum=checksum ^ 1).regenerate(family)


def test_checksum_covers_input_values():
    first = build_program(lambda builder: -builder.input([2], within=(0, 1)))
    second = build_program(lambda builder: -builder.input([2], within=(2, 3)))
    assert first.serialized_model == second.serialized_model
    assert compute_checksum(first) != compute_checksum(second)
