import math

import numpy as np
import pytest

from fusefuzz.strategies import attributes

DRAW_COUNT = 200


@pytest.mark.parametrize("shape", [(), (3,), (2, 3, 4)])
def test_broadcastable_shape_broadcasts_to_the_given_shape(builder, shape):
    shapes = {tuple(attributes.draw_broadcastable_shape(builder, shape)) for _ in range(DRAW_COUNT)}
    assert {np.broadcast_shapes(drawn, shape) for drawn in shapes} == {shape}
    assert {(), shape} <= shapes


def test_factors_multiply_to_the_product(builder):
    assert {math.prod(attributes.draw_factors(builder, 60)) for _ in range(DRAW_COUNT)} == {60}


def test_axes_are_distinct_and_in_range(builder):
    for _ in range(DRAW_COUNT):
        axes = attributes.draw_axes(builder, 3)
        assert all(-3 <= axis < 3 for axis in axes)
        assert len({axis % 3 for axis in axes}) == len(axes)


@pytest.mark.parametrize("rank", [1, 2, 4])
def test_inverse_permutation_restores_the_shape(builder, rank):
    shape = list(range(10, 10 + rank))
    for _ in range(DRAW_COUNT):
        perm = attributes.draw_permutation(builder, rank)
        permuted = attributes.permute_shape(shape, perm)
        assert attributes.permute_shape(permuted, attributes.invert_permutation(perm)) == shape


def test_dilated_window_fits_the_input(builder):
    sizes = [1, 3, 5]
    for _ in range(DRAW_COUNT):
        window = attributes.draw_window_attributes(builder, sizes, is_pool=True)
        dilations = np.array(window.get("dilations", 1))
        assert (dilations * (np.array(window["kernel_shape"]) - 1) + 1 <= sizes).all()
        assert not {"pads", "auto_pad"} <= window.keys()


def test_filters_follow_the_opset(create_builder):
    builder = create_builder(opset=11)
    assert attributes.filter_available_operators(builder, ["Relu", "Gelu"]) == ["Relu"]
    assert attributes.filter_supported_attributes(builder, "ArgMax", {"axis": 0, "select_last_index": 1}) == {"axis": 0}
