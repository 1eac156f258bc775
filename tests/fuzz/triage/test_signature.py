from dataclasses import replace

import pytest

from fusefuzz import Target
from fusefuzz.records.reasons import Symptom
from fusefuzz.triage.conditions import Condition
from fusefuzz.triage.failure_key import FailureKey
from fusefuzz.triage.rewrite import Rewrite
from fusefuzz.triage.signature import Profile, Signature, compute_finding_id


def create_condition(identity, is_specific=True):
    return Condition(identity, identity, is_specific, identity)


KEY = FailureKey(Symptom.WRONG_VALUE, "", "")
FEATURES = frozenset({"needed", "incidental"})
PROFILE = Profile(KEY, frozenset({"Conv"}), FEATURES, FEATURES, frozenset({"Mul 2.0"}))
LARGER_PROFILE = replace(PROFILE, operators=frozenset({"Conv", "Pad"}))
REWRITE = Rewrite(frozenset({"Conv"}), frozenset({"FusedConv"}))
SPECIFIC = Signature(PROFILE, ("Fusion",), ("Fusion",), REWRITE, (create_condition("needed"),))
UNSPECIFIC = replace(SPECIFIC, conditions=())


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, True),
        ({"profile": LARGER_PROFILE}, True),
        ({"conditions": (create_condition("needed"), create_condition("incidental"))}, True),
        ({"conditions": (create_condition("needed"), create_condition("other"))}, False),
        ({"conditions": ()}, False),
        ({"passes": ("Other",)}, False),
        ({"rewrite": replace(REWRITE, created=frozenset({"QLinearConv"}))}, False),
        ({"profile": replace(PROFILE, key=KEY._replace(message="other"))}, False),
    ],
)
def test_coverage_of_reduced_program(changes, expected):
    assert SPECIFIC.covers(replace(SPECIFIC, **changes)) == expected


def test_signature_without_specific_condition_needs_same_operators_and_parameters():
    assert not UNSPECIFIC.covers(replace(UNSPECIFIC, profile=LARGER_PROFILE))
    assert not UNSPECIFIC.covers(replace(SPECIFIC, conditions=(create_condition("other"),)))
    other_constant = replace(PROFILE, parameters=frozenset({"Mul 3.0"}))
    assert (UNSPECIFIC.fits(PROFILE), UNSPECIFIC.fits(other_constant)) == (True, False)
    assert SPECIFIC.fits(other_constant)


def test_id_depends_on_target():
    assert compute_finding_id(Target("onnxsim"), SPECIFIC) != compute_finding_id(Target("onnxoptimizer"), SPECIFIC)


def test_id_is_valid_directory_name():
    finding_id = compute_finding_id(Target(), replace(SPECIFIC, passes=("../<lambda>",)))
    assert finding_id.rpartition("-")[0] == "_lambda_-wrong-value"
