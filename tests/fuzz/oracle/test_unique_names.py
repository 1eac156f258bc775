import numpy as np
from support import compile_graph, run_unfused

from fusefuzz.oracle.unique_names import has_reused_names, rename_reused_names
from fusefuzz.programs.build import compile_program

SHADOWING = """(float[2] x, bool c) => (float[2] y) <int64 n = {2}> { t = Neg(x)
    y = Loop(n, c, t) <body = b (int64 i, bool go, float[2] x) => (bool more, float[2] u)
        { more = Identity(go)  u = Add(x, t) }> }"""


def test_renaming_keeps_the_result():
    compiled = compile_graph(SHADOWING, x=[1, 2], c=True)
    renamed = rename_reused_names(compiled.program)
    assert (has_reused_names(compiled.program), has_reused_names(renamed)) == (True, False)
    np.testing.assert_array_equal(run_unfused(compile_program(renamed)).outputs["0"], [-3, -6])
