from support import build_program, run_unfused

from fusefuzz.programs.reference import evaluate_reference
from fusefuzz.strategies.families.layouts import add_pool_and_transpose


def test_channels_last_pool_and_transpose_matches_the_reference(matches_reference):
    def build_pattern(builder):
        x = builder.input([1, 4, 8, 512], within=(10, 20))
        return add_pool_and_transpose(
            builder, x, "MaxPool", [0, 2, 3, 1], is_channels_last=True, kernel_shape=[2, 2], strides=[1, 1]
        )

    compiled = build_program(build_pattern)
    assert run_unfused(compiled).outputs["0"].shape == evaluate_reference(compiled.program)[0].shape == (1, 7, 512, 3)
    assert matches_reference(compiled)
