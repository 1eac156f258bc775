import numpy as np
from support import parse_program

from fusefuzz.programs.build import compile_program
from fusefuzz.programs.edits import remove_dead_code
from fusefuzz.triage.features import get_hoist_features


def test_branch_with_unused_int4_result_can_be_hoisted():
    graph = """(float[2] x, bool c) => (float[2] y) <float s = {0.1}, int4 z = {0}> { unused, y = If(c) <
        then_branch = a () => (int4[2] q, float[2] u) { t = Abs(x) q = QuantizeLinear(t, s, z) u = Neg(x) },
        else_branch = b () => (int4[2] p, float[2] v) { p = QuantizeLinear(x, s, z) v = Neg(x) }> }"""
    program = parse_program(graph, 21, x=np.ones(2), c=True)
    next(get_hoist_features(program)).normalizing_edit(program)
    remove_dead_code(program)
    assert [node.op for node in compile_program(program).program.nodes] == ["Abs", "QuantizeLinear", "Neg", "Cast"]
