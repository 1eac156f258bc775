"""A known finding keeps the job green for its own bug only."""

import json
import shutil
from pathlib import Path

import pytest
from support import FAULTY
from support.pools import InProcessPool

from fusefuzz import Target
from fusefuzz.campaign.config import CampaignConfig
from fusefuzz.campaign.coordinator import stream_campaign
from fusefuzz.campaign.family_loader import FamilySpec
from fusefuzz.campaign.triage_task import run_triage
from fusefuzz.reports.known_findings import accept_findings
from fusefuzz.reports.output_directory import OutputDirectory

pytestmark = pytest.mark.slow

KNOWN_PATH = Path("known.toml")
REPRODUCERS = Path("known.reproducers")


class CountingPool(InProcessPool):
    triage_count = 0
    is_triage_broken = False

    def run_task(self, function, *arguments):
        if function is run_triage:
            self.triage_count += 1
            assert not self.is_triage_broken
        return function(*arguments)


def run_pass(expression, directory_name, function_name="fuse", pool=None):
    """Run a campaign on a pass that returns `expression`, and return its summary."""
    path = Path(f"{directory_name}.py")
    path.write_text(f"{FAULTY.read_text()}\ndef {function_name}(model):\n    return {expression}\n")
    config = CampaignConfig(
        seed=1,
        target=Target(f"{path}:{function_name}"),
        family_specs=(FamilySpec("conv-act"),),
        max_programs=48,
        known_findings_path=KNOWN_PATH if KNOWN_PATH.exists() else None,
    )
    output_directory = OutputDirectory(Path(directory_name))
    for event in stream_campaign(config, pool=pool or InProcessPool()):
        output_directory.handle_event(event)
    output_directory.close()
    return output_directory.summary


@pytest.fixture
def accepted_id():
    (finding,) = run_pass("wrong_value(model)", "first").findings
    accept_findings(Path("first"), KNOWN_PATH)
    return finding.id


def test_renamed_pass_keeps_its_known_findings(accepted_id):
    pool = CountingPool()
    (finding,) = run_pass("wrong_value(model)", "renamed", "fuse_activations", pool).findings
    assert (finding.id, finding.known, finding.culprit) == (accepted_id, True, ["fuse_activations"])
    assert pool.triage_count < finding.hits / 2


def test_known_wrong_value_that_becomes_crash_is_new(accepted_id):
    summary = run_pass("segfault(model)", "crashing")
    assert summary.exit_status == 1
    assert {finding.symptom for finding in summary.new_findings} == {"crash"}
    accept_findings(Path("crashing"), KNOWN_PATH)
    assert run_pass("segfault(model)", "again").exit_status == 0


def test_return_of_fixed_entry_is_new(accepted_id):
    KNOWN_PATH.write_text(f'{KNOWN_PATH.read_text()}status = "fixed"\n')
    assert run_pass("append_identity(model)", "fixed").exit_status == 0
    assert [finding.id for finding in run_pass("wrong_value(model)", "regressed").new_findings] == [accepted_id]


def test_entry_without_reproducer_matches_nothing(accepted_id):
    shutil.rmtree(REPRODUCERS)
    assert run_pass("wrong_value(model)", "again").exit_status == 1


def test_accepted_unreduced_finding_matches_its_own_bug_only():
    pool = CountingPool()
    pool.is_triage_broken = True
    with pytest.warns(UserWarning, match="internal error"):
        run_pass("wrong_value(model)", "first", pool=pool)
    accept_findings(Path("first"), KNOWN_PATH)
    assert not any(json.loads(path.read_text())["shrunk"] for path in REPRODUCERS.glob("*/finding.json"))
    summary = run_pass("wrong_tanh(wrong_value(model))", "second")
    assert [finding.operators for finding in summary.new_findings] == [["Tanh"]]
