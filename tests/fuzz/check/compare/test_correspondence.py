import numpy as np
import pytest

from fusefuzz.check.compare.correspondence import BLOCK_TENSOR_COUNT, match_tensors

FIRST, SECOND, THIRD = np.random.default_rng(0).standard_normal((3, 1000))


def test_name_is_preferred_among_equal_values():
    assert match_tensors({"a": FIRST, "b": FIRST}, {"b": FIRST}) == {"b": "b"}


def test_name_is_kept_for_an_unrelated_value():
    assert match_tensors({"a": FIRST, "b": SECOND}, {"a": FIRST, "b": THIRD}) == {"a": "a", "b": "b"}


def test_values_override_renumbered_names():
    assert match_tensors({"t0": FIRST, "t1": SECOND}, {"t1": FIRST, "t0": SECOND * 1.01}) == {"t1": "t0", "t0": "t1"}


def test_only_the_nearest_similar_tensor_is_matched():
    assert match_tensors({"a": FIRST}, {"x": FIRST + 0.3, "y": FIRST * 1.01, "z": THIRD}) == {"y": "a"}


@pytest.mark.parametrize("prefix", ["t", "renamed"])
def test_tensors_are_matched_across_blocks(prefix):
    values = np.random.default_rng(0).standard_normal((4 * BLOCK_TENSOR_COUNT, 8))
    # Only the first half is fused, so the two orders do not advance in proportion.
    kept_indices = [index for index in range(len(values)) if index % 3 == 0 or index > len(values) // 2]
    original = {f"t{index}": value for index, value in enumerate(values)}
    matches = match_tensors(original, {f"{prefix}{index}": values[index] for index in kept_indices})
    assert matches == {f"{prefix}{index}": f"t{index}" for index in kept_indices}
