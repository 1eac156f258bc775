from dataclasses import replace
from pathlib import Path

import pytest

from fusefuzz import Target
from fusefuzz.campaign.config import CampaignConfig
from fusefuzz.campaign.family_loader import FamilySpec

CONFIG = CampaignConfig(seed=0)


def test_token_ignores_limits_and_workers():
    limits = {"max_time": 1, "max_programs": 2, "max_findings": 3}
    other = replace(CONFIG, worker_count=4, dask_address="address", known_findings_path=Path("known.toml"), **limits)
    assert other.compute_token() == CONFIG.compute_token()


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"strict": True},
        {"baseline_python": "python"},
        {"target_passes": ("GeluFusionL1",)},
        {"family_specs": (FamilySpec("gelu"),)},
        {"target": Target("onnxslim")},
        {"target": Target(level="basic")},
        {"target": Target(session_config={"key": "1"})},
        {"target": Target(disable=["GeluFusionL1"])},
        {"target": Target(atol=0.1)},
    ],
)
def test_token_depends_on_programs_and_verdicts(change):
    assert replace(CONFIG, **change).compute_token() != CONFIG.compute_token()


def test_token_depends_on_content_of_files_and_not_on_their_paths():
    def compute_token(directory_name, pass_source="", family_source=""):
        directory = Path(directory_name).resolve()
        directory.mkdir()
        (directory / "pass.py").write_text(pass_source)
        (directory / "family.py").write_text(family_source)
        target = Target(f"{directory / 'pass.py'}:fuse", python=str(directory / "python"))
        family_spec = FamilySpec.from_name(f"{directory / 'family.py'}:pattern")
        return replace(CONFIG, target=target, family_specs=(family_spec,)).compute_token()

    token = compute_token("original")
    assert token == compute_token("copy")
    assert token not in (compute_token("other-pass", pass_source="#"), compute_token("other-family", family_source="#"))


@pytest.mark.parametrize(("limits", "expected"), [({}, 30), ({"max_programs": 5}, None), ({"max_time": 7}, 7)])
def test_default_time_limit_applies_only_without_program_limit(limits, expected):
    assert replace(CONFIG, **limits).time_limit_seconds == expected
