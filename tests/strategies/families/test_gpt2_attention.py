import numpy as np
import pytest
from support import run_unfused

from fusefuzz.programs.build import compile_program


@pytest.mark.parametrize(
    "edges", ["Where>Softmax", "Where>Add Cast>Sub", "Where>Add Unsqueeze>Sub", "Gather>Transpose", "Concat>Transpose"]
)
def test_form_is_fused(edges, find_program):
    assert find_program("gpt2-attention", edges, created="Attention")


@pytest.mark.slow
def test_output_does_not_depend_on_later_positions(generate_simplest_program):
    compiled = generate_simplest_program("gpt2-attention")
    changed_program = compiled.program.copy()
    ((name, x),) = changed_program.inputs.items()
    changed_program.inputs[name] = np.concatenate([x[:, :-1], -x[:, -1:]], axis=1)
    original, changed = (run_unfused(each).outputs["0"] for each in (compiled, compile_program(changed_program)))
    np.testing.assert_allclose(changed[:, :-1], original[:, :-1], atol=1e-5)
    assert not np.allclose(changed[:, -1], original[:, -1])
