import pytest
from support import parse_model

from fusefuzz.programs.input_uses import IndexUses

BRANCH = "branch () => (float[?] z) { z = Gather(table, ids) }"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("t = Constant<value=float[2] {1, 2}>() y = Gather(t, ids)", [2]),
        (f"y = If<then_branch={BRANCH}, else_branch={BRANCH}>(condition)", [9, 9]),
        ("y = Gather<axis=-1>(table, ids)", ["N"]),
        ("t = Neg(table) y = Gather(t, ids)", [None]),
        ("y = com.microsoft.EmbedLayerNormalization(condition, ids, condition, condition, table)", [9]),
    ],
)
def test_indexed_axis_sizes(body, expected):
    model = parse_model(f"(float[9,N] table, int64[4] ids, bool condition) => (float[?] y) {{ {body} }}")
    assert IndexUses(model).axis_sizes["ids"] == expected
