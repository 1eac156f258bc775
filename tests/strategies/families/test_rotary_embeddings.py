import numpy as np
import pytest
from support import run_unfused


@pytest.mark.parametrize("edges", ["Cos>Mul", "Constant>Slice Slice>Gather", "Squeeze>Gather", "Neg>Unsqueeze"])
def test_family_draws_form(edges, find_program):
    assert find_program("rotary-positions", edges)


@pytest.mark.slow
def test_rotation_preserves_the_norm_of_each_head(generate_simplest_program):
    compiled = generate_simplest_program("rotary-positions")
    x = next(array for array in compiled.inputs.values() if array.ndim == 4).transpose(0, 2, 1, 3)
    y = run_unfused(compiled).outputs["0"]
    np.testing.assert_allclose(np.linalg.norm(y, axis=-1), np.linalg.norm(x, axis=-1), rtol=1e-5)
    assert not np.allclose(y, x)
