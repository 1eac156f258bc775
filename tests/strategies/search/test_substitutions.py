import contextlib

import pytest
from support import parse_program

from fusefuzz.programs import edits
from fusefuzz.strategies.builder import Builder
from fusefuzz.strategies.choices import RandomChoiceSource
from fusefuzz.strategies.search.nodes import EDIT_ERRORS, is_valid_program
from fusefuzz.strategies.search.substitutions import generate_substitutions

GRAPH = """(float[2,3] x) => (float[2,3] y) <float k = {0.25}, float[1,3] w = {1, 2, 3}> {
    t = Mul(x, k)
    u = Add(t, w)
    y = Softmax(u)
}"""


@pytest.mark.parametrize(
    ("comparison", "expected_text"),
    [
        (["==", "Softmax", "ReduceMax"], "y = ReduceMax(u"),
        (["in", "Add", ["Sub", "Div"]], "u = Div(t"),
        (["==", "w", "x"], "u = Add(t, x)"),
        (["==", 0.25, 1.5], "{1.5}"),
        (["<", 1, 0.25], "{1.5}"),
        (["==", [1.0, 2.0, 3.0], 1], "{1.0, 1.0, 1.0}"),
        (["==", None, 7], "weight w: float32[] {7.0}"),
        (["==", -1, 0], "axis=0"),
        (["==", [1, 3], [2, 3]], "weight w: float32[2,3]"),
        (["==", 3, 8], "input x: float32[2,8]"),
        (["<", 17, 21], "opset 22"),
        (["==", 1, 10], "input x: float16[2,3]"),
    ],
)
def test_comparison_gives_valid_program_with_other_operand(comparison, expected_text):
    program, builder = parse_program(GRAPH, x=[[1, 2, 3], [4, 5, 6]]), Builder(RandomChoiceSource(0), 23)
    results = []
    for edit in generate_substitutions(builder, program, [comparison]):
        with contextlib.suppress(*EDIT_ERRORS):
            builder.adopt_program(program.copy())
            edit(builder)
            edits.remove_dead_code(builder.program)
            results.append(builder.program)
    assert any(expected_text in repr(result) and is_valid_program(result) for result in results)
