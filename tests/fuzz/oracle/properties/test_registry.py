from fusefuzz.oracle.properties.registry import ALL_PROPERTIES, get_reproducing_properties
from fusefuzz.records.reasons import Symptom


def test_each_symptom_belongs_to_one_property():
    symptoms = [symptom for entry in ALL_PROPERTIES for symptom in entry.symptoms]
    assert len(symptoms) == len(set(symptoms))


def test_symptom_selects_its_property():
    default_keys = ["interface", "equivalence", "validity", "randomness"]
    assert [entry.key for entry in get_reproducing_properties(Symptom.CRASH)] == default_keys
    properties = get_reproducing_properties(Symptom.REFERENCE_MISMATCH)
    assert [entry.key for entry in properties] == ["reference-match", *default_keys]


def test_each_symptom_has_a_reproducing_property():
    for symptom in Symptom:
        assert any(symptom in entry.symptoms for entry in get_reproducing_properties(symptom))
