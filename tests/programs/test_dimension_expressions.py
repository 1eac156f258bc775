import pytest

from fusefuzz.programs.dimension_expressions import parse_dimension_expression

SIZES = {"past": 5, "sequence": 6, "s0": 7, "past length": 3, "p2o.Dimension.0": 4, "lambda": 9}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("past + sequence", 11),
        ("past+sequence", 11),
        (" past + 1", 6),
        ("2*s0", 14),
        ("past x sequence", 30),
        ("sequence - past", 1),
        ("sequence-past", 1),
        ("-past + sequence", 1),
        ("(((s0 - 1)//2)) + 1", 4),
        ("s0 / 2", 3),
        ("floor(s0/2 - 1/2) + 1", 4),
        ("floor(0.5*s0)", 3),
        ("ceiling(s0/2)", 4),
        ("CeilToInt(IntTrueDiv(s0, 3))", 3),
        ("Max(1, Min(past, s0))", 5),
        ("Mod(s0, 4)", 3),
        ("s0**2", 49),
        ("past length + p2o.Dimension.0", 7),
        ("lambda + 1", 10),
        ("3", 3),
        ("past - sequence", None),
        ("s0 // (past - 5)", None),
        ("9**9**9**s0", None),
        ("floor(s0, past)", None),
    ],
)
def test_compute_size(text, expected):
    assert parse_dimension_expression(text, SIZES).compute_size(SIZES) == expected


@pytest.mark.parametrize(
    "text",
    [
        "batch",
        "batch size",
        "batch-size",
        "unk__12",
        "a.b.0",
        "?",
        "*",
        "-1",
        "f(s0)",
        "open('file', 'w')",
        "s0[0]",
        "a\0",
        "(" * 100 + "s0",
        "s0+" * 10_000 + "1",
    ],
    ids=lambda text: repr(text[:20]),
)
def test_other_text_is_a_name(text):
    assert parse_dimension_expression(text, SIZES) is None
