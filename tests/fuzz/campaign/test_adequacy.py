from collections import Counter

import pytest

from fusefuzz import Finding, Summary, Target
from fusefuzz.campaign.adequacy import describe_inadequacy
from fusefuzz.campaign.config import CampaignConfig
from fusefuzz.records.reasons import Symptom

USER_PASS = {"target": Target("passes:fuse")}


@pytest.mark.parametrize(
    ("config_fields", "summary", "expected_suffix"),
    [
        ({}, Summary(programs=1), None),
        ({}, Summary(rejected=Counter(unsupported=3)), "no program was compared (rejected: unsupported 3)."),
        ({"target_passes": ("A", "B")}, Summary(programs=1, passes=Counter(A=1)), "the pass B never fired."),
        ({"target": Target("onnxsim")}, Summary(programs=1), "onnxsim rewrote none of the programs."),
        ({"target": Target("onnxsim")}, Summary(programs=1, rewritten=1), None),
        (USER_PASS, Summary(programs=1), "the pass fuse never fired."),
        (USER_PASS, Summary(programs=1, findings=[Finding("id", Symptom.CRASH, [])]), None),
        (USER_PASS | {"min_fired": 3}, Summary(programs=9, passes=Counter(fuse=2)), "2 programs, and min_fired is 3."),
    ],
)
def test_inadequacy(config_fields, summary, expected_suffix):
    message = describe_inadequacy(CampaignConfig(seed=0, **config_fields), summary)
    assert message.endswith(expected_suffix) if expected_suffix else message == ""


@pytest.mark.parametrize(("provider_node_count", "is_adequate"), [(0, False), (1, True)])
def test_provider_must_run_a_node(provider_node_count, is_adequate):
    nodes = Counter({"GpuExecutionProvider": provider_node_count, "CPUExecutionProvider": 9})
    summary = Summary(programs=3, provider="GpuExecutionProvider", nodes=nodes)
    assert (describe_inadequacy(CampaignConfig(seed=0), summary) == "") == is_adequate
