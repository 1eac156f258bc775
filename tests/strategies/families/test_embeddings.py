import pytest


@pytest.mark.parametrize("target_edge", ["Shape>Expand", "Concat>Expand", "Where>Expand"])
@pytest.mark.parametrize("position_edge", ["Gather>Range", "Cast>Range", "Squeeze>Unsqueeze", "Squeeze>Cast"])
def test_form_is_fused(position_edge, target_edge, find_program):
    assert find_program("position-embedding", f"{position_edge} {target_edge}", created="EmbedLayerNormalization")
