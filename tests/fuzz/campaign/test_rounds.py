import math
from collections import Counter
from dataclasses import replace

import onnx
import pytest
from support import parse_model

from fusefuzz.campaign import family_loader
from fusefuzz.campaign.config import CampaignConfig
from fusefuzz.campaign.family_loader import create_family_specs
from fusefuzz.campaign.round_generation import generate_round
from fusefuzz.campaign.rounds import run_round
from fusefuzz.campaign.scheduler import ROUNDS_PER_PLAN, create_scheduler, create_unguided_plan
from fusefuzz.targets.executor import get_executor

CONFIG = CampaignConfig(seed=0, family_specs=create_family_specs(["conv-act", "gather-range", "rms-norm"], []))
PLAN = create_unguided_plan(CONFIG)


@pytest.mark.slow
def test_merged_models_change_no_verdict():
    names = frozenset(PLAN.family_weights)
    merging_plan = replace(PLAN, trace_intervals=dict.fromkeys(names, 16), mergeable_families=names)
    # With three other names the round has the same size, and no program is merged.
    separate_plan = replace(merging_plan, mergeable_families=frozenset("abc"))
    merged, separate = (run_round(CONFIG, 0, plan, math.inf) for plan in (merging_plan, separate_plan))
    assert merged.counts == separate.counts
    assert [failure.seed for failure in merged.failures] == [failure.seed for failure in separate.failures] != []


def test_round_stops_at_program_limit_and_at_deadline():
    assert run_round(CONFIG, 0, PLAN, math.inf, max_programs=5).counts.programs == 5
    assert run_round(CONFIG, 0, PLAN, deadline=0).counts.programs == 0


def test_around_derives_most_programs_from_the_partitions_in_which_a_pass_fires(tmp_path, monkeypatch):
    monkeypatch.setattr(family_loader, "MAX_WHOLE_MODEL_NODES", 0)
    graph = """(float[2,2] x) => (float[2,2] y, float[2,2] u, float[2,2] v) <float[2,2] w = {1, 2, 3, 4}> {
        product = Gemm(x, w) y = Relu(product) sine = Sin(x) u = Exp(sine) cosine = Cos(x) v = Abs(cosine)
    }"""
    onnx.save(parse_model(graph), tmp_path / "model.onnx")
    specs = create_family_specs([], [tmp_path / "model.onnx"])
    config = CampaignConfig(seed=0, family_specs=specs)
    scheduler = create_scheduler(config, get_executor(config.target).target_info)
    first_result = run_round(config, 0, scheduler.get_plan(0), math.inf)
    for _ in range(ROUNDS_PER_PLAN):
        scheduler.record_feedback(first_result.counts, first_result.feedback)

    def count_fused_partitions(plan):
        programs = [entry.generated.compiled.program for entry in generate_round(config, 21, 1, plan, Counter())]
        return sum({"Gemm", "Relu"} <= {node.op for node in program.list_all_nodes()} for program in programs)

    guided_plan = replace(scheduler.get_plan(ROUNDS_PER_PLAN + 3), mergeable_families=frozenset())
    assert count_fused_partitions(guided_plan) > 1.5 * count_fused_partitions(replace(guided_plan, parents={})) > 0
