from collections import Counter

from fusefuzz.campaign.pass_guidance import RARE_FEATURE_COUNT, FeatureCoverage, compute_operator_affinities
from fusefuzz.strategies.choice_protocol import ChoiceSequence
from fusefuzz.strategies.registry import FAMILIES


def test_affinity_goes_to_families_that_generate_the_operators():
    families = {name: FAMILIES[name] for name in ("channel-shuffle", "gelu")}
    assert compute_operator_affinities(families, ["Transpose", "GRU"]) == {"channel-shuffle": 1.0}


def test_weight_goes_to_family_that_reaches_rarest_branch():
    coverage = FeatureCoverage()
    for point in range(RARE_FEATURE_COUNT + 1):
        for _ in range(10 + point):
            coverage.record_program("common", {"points": [point]}, None)
    coverage.record_program("rare", {"points": [99]}, ChoiceSequence(b"pattern"))
    fractions = coverage.compute_weight_fractions(Counter(common=100, rare=1))
    assert fractions[99, "rare"] == 1 / RARE_FEATURE_COUNT
    assert (RARE_FEATURE_COUNT, "common") not in fractions
    assert coverage.parents == {(99, "rare"): ChoiceSequence(b"pattern")}
