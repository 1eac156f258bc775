import pytest


@pytest.mark.parametrize(
    ("name", "edges", "created"),
    [
        ("layer-norm-casts", "Sub>Cast Cast>Pow Sub>Div", "LayerNormalization"),
        ("layer-norm-casts", "Cast>Add", "LayerNormalization"),
        ("rms-norm-casts", "Cast>Pow", "SimplifiedLayerNormalization"),
        ("fast-gelu-casts", "Cast>Pow Mul>Cast", "FastGelu"),
    ],
)
def test_form_is_fused(name, edges, created, find_program):
    assert find_program(name, edges, created)


def test_cast_behind_sub_feeds_both_consumers(find_program):
    assert find_program("layer-norm-casts", "Sub>Cast Cast>Pow Cast>Div")
