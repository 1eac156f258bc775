import itertools

import numpy as np
import pytest
from support import compile_graph, get_label, parse_program
from support.graph_edits import replace_nodes
from support.stubs import apply_passes, create_stub_evaluator, return_outputs

from fusefuzz.programs.build import compile_program
from fusefuzz.targets.jobs import UnfusedJob


@pytest.mark.parametrize(("offsets", "expected"), [("9, 0", "scale-zero-or-not-finite"), ("9, 9", "wrong-value")])
def test_invalid_scale_explains_only_its_channel(offsets, expected):
    graph = f"""(float[1,2] x, float[2] s) => (uint8[1,2] y) <uint8[2] z = {{0, 0}}, uint8[2] offsets = {{{offsets}}}>
        {{ q = QuantizeLinear(x, s, z)  y = Identity(q) }}"""
    evaluator = create_stub_evaluator(apply_passes(rewrite=replace_nodes("y = Add(q, offsets)")))
    compiled = compile_program(parse_program(graph, x=[[5, 3]], s=[0, 1]), strict=False)
    assert get_label(evaluator.evaluate_program(compiled)) == expected


@pytest.mark.parametrize(("values", "expected"), [([-9, 2], "unfused-disagrees-with-itself"), ([-9, 3], "wrong-value")])
def test_nondeterministic_unfused_element_explains_only_itself(values, expected):
    counter = itertools.count()
    handlers = {UnfusedJob: lambda job: return_outputs([next(counter), 2])(job)}
    evaluator = create_stub_evaluator(return_outputs(values), handlers=handlers)
    compiled = compile_graph("(float[2] x) => (float[2] y) { y = Abs(x) }", x=[0, 2])
    assert get_label(evaluator.evaluate_program(compiled)) == expected


@pytest.mark.parametrize(
    ("rewrites", "strict", "expected"),
    [
        (["y = Shape(x)"], False, "declared-shape-is-untrue"),
        (["y = Shape(x)"], True, "wrong-value"),
        (["y = Shape(x)", "z = Abs(x)"], False, "wrong-value"),
    ],
)
def test_untrue_declared_shape_explains_only_outputs_behind_it(rewrites, strict, expected):
    graph = """(float[2,2] x, int64[1] end) => (int64[2] y, float[2,2] z) <int64[1] start = {1}, int64[1] end = {100}>
        { t = Slice(x, start, end)  y = Shape(t)  z = Neg(x) }"""
    program = parse_program(graph, x=np.eye(2), end=[-1])
    program.has_value_info = True
    evaluator = create_stub_evaluator(apply_passes(rewrite=replace_nodes(*rewrites)), strict=strict)
    assert get_label(evaluator.evaluate_program(compile_program(program))) == expected
