import pytest
from msgspec.structs import replace
from support import ROOT, get_label

from fusefuzz import Finding, Target, UsageError
from fusefuzz.records.reasons import Symptom
from fusefuzz.replay import get_recorded_target, replay_finding, reproduce_finding
from fusefuzz.reports.readers import read_finding

BASELINE = ROOT / "baselines/onnxruntime/known-findings.reproducers"


def test_property_is_selected_by_recorded_symptom():
    directory = min(BASELINE.glob("kernel-reference-mismatch-*"))
    finding = read_finding(directory)
    assert get_label(reproduce_finding(finding, directory, Target())[1]) == "reference-mismatch"
    assert get_label(reproduce_finding(replace(finding, symptom=Symptom.CRASH), directory, Target())[1]) == "equivalent"


@pytest.mark.parametrize(
    ("overrides", "expected_target"),
    [
        ({}, Target(level="basic", disable=["A"], atol=1)),
        ({"atol": 2, "disable": ["B"]}, Target(level="basic", disable=["B"], atol=2)),
        ({"name": "onnxslim"}, Target("onnxslim", atol=1)),
    ],
)
def test_recorded_target(overrides, expected_target):
    finding = Finding("id", Symptom.CRASH, [], level="basic", disable=["A"], atol=1, python="recorded-python")
    assert get_recorded_target(finding, overrides) == expected_target


@pytest.mark.parametrize("recorded_target", ["pass.py:fuse", "module:fuse", "command:program {input} {output}"])
def test_recorded_user_pass_needs_target_option(recorded_target):
    finding = Finding("id", Symptom.CRASH, [], target=recorded_target)
    with pytest.raises(UsageError, match="--target"):
        get_recorded_target(finding, {})
    assert get_recorded_target(finding, {"name": "other:fuse"}).name == "other:fuse"


@pytest.mark.parametrize("key", ["session.optimized_model_filepath", "session.enable_profiling", "added.in.future"])
def test_recorded_session_entry_needs_option_unless_listed(key):
    listed = {"optimization.enable_gelu_approximation": "1"}
    finding = Finding("id", Symptom.CRASH, [], session_config=listed | {key: "1"})
    with pytest.raises(UsageError, match=key):
        get_recorded_target(finding, {})
    assert get_recorded_target(finding, {"session_config": {key: "1"}}) == Target(session_config={key: "1"})
    assert get_recorded_target(replace(finding, session_config=listed), {}) == Target(session_config=listed)


def test_unreadable_finding_is_error(tmp_path):
    result = replay_finding(tmp_path, {})
    assert (result.status, "it has no finding.json" in result.detail) == ("error", True)


@pytest.mark.parametrize(
    ("field", "value", "option"),
    [("provider_library", "plugin", "--provider-library"), ("provider_options", {"path": "a"}, "--provider-option")],
)
def test_recorded_provider_settings_need_options(field, value, option):
    finding = Finding("id", Symptom.CRASH, [], provider="Gpu", **{field: value})
    with pytest.raises(UsageError, match=option):
        get_recorded_target(finding, {})
    assert get_recorded_target(finding, {field: value}) == Target(provider="Gpu", **{field: value})
    assert get_recorded_target(finding, {"provider": "cpu"}) == Target()
    assert get_recorded_target(finding, {"provider": "Gpu"}) == Target(provider="Gpu")
