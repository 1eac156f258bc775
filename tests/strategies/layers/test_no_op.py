import numpy as np
from support import run_unfused

from fusefuzz.strategies.generation import compile_generated_program
from fusefuzz.strategies.layers.no_op import add_no_op


def test_every_form_returns_its_input(create_builder):
    ops = set()
    for seed in range(150):
        builder = create_builder(seed)
        x = builder.input([2, 3])
        builder.output(add_no_op(builder, x))
        ops.add(builder.program.nodes[-1].op)
        output = run_unfused(compile_generated_program(builder.program)).outputs["0"]
        np.testing.assert_array_equal(output, builder.program.inputs[x.name], strict=True)
    assert ops >= {"Identity", "Dropout", "Cast", "Slice", "Expand", "Reshape", "Pad", "Split", "Tile", "Flatten"}
