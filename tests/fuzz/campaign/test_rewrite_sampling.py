import math
from dataclasses import replace

from fusefuzz.campaign.config import CampaignConfig
from fusefuzz.campaign.family_loader import create_family_specs
from fusefuzz.campaign.rewrite_sampling import PROGRAMS_PER_OBSERVATION, select_samples
from fusefuzz.campaign.rounds import run_round
from fusefuzz.campaign.scheduler import create_unguided_plan
from fusefuzz.targets.executor import get_executor

FAMILY_NAMES = ["first", "second"] * PROGRAMS_PER_OBSERVATION


def test_pass_with_fewest_samples_is_selected_in_its_rarest_family():
    fired_passes = {0: ["Common", "Rare"], 1: ["Common", "Rare"], 2: ["Common"]}
    sample_counts = {("Common", "second"): 2, ("Rare", "first"): 1}
    assert select_samples(fired_passes, FAMILY_NAMES, sample_counts) == {1: "Rare", 0: "Common"}


def test_program_without_a_fired_pass_is_not_selected():
    assert select_samples({0: []}, FAMILY_NAMES, {}) == {}


def test_round_counts_what_a_pass_removed_and_created():
    config = CampaignConfig(seed=0, family_specs=create_family_specs(["not-where"], []))
    other_passes = set(get_executor(config.target).enabled_passes) - {"NotWhereFusion"}
    sample_counts = {(name, "not-where"): 10 for name in other_passes}
    plan = replace(create_unguided_plan(config), traced_passes=["NotWhereFusion"], rewrite_sample_counts=sample_counts)
    result = run_round(config, 0, plan, math.inf)
    rewrites = result.counts.rewrites
    assert rewrites.total() == result.feedback.rewrite_sample_counts.total() > 0
    assert rewrites["NotWhereFusion: Not -> nothing"]
