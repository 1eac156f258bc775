import numpy as np
import pytest
from support import parse_model

from fusefuzz.programs.errors import UsageError
from fusefuzz.programs.input_generation import (
    Distribution,
    InputGenerator,
    InputRanges,
    InputRecipe,
    Padding,
    generate_inputs,
)
from fusefuzz.programs.input_shapes import SizeAssignment


def generate(declarations, body="y = Constant<value=float {0}>()", **dims):
    return generate_inputs(parse_model(f"({declarations}) => (float y) {{ {body} }}"), dims, np.random.default_rng(0))


def test_symbolic_dimensions_get_consistent_sizes():
    inputs = generate("float[N,3,H,?] image, int64[S,N,L] ids, bool[5] flags, string[?] words", L=9)
    assert [(value.dtype, value.shape) for value in inputs.values()] == [
        (np.float32, (2, 3, 64, 64)),
        (np.int64, (2, 2, 9)),
        (bool, (5,)),
        (object, (2,)),
    ]


def test_indices_fit_shortest_indexed_axis():
    body = "c = Cast<to=7>(ids) a = Gather(table, c) y = Gather<axis=1>(table, ids)"
    assert set(generate("float[9,5] table, int32[200] ids", body)["ids"]) == set(range(5))


def test_mask_is_ones_followed_by_zeros():
    mask = generate("int64[50,8] attention_mask")["attention_mask"]
    assert (np.diff(mask) <= 0).all()
    assert set(mask.sum(1)) == {4, 5, 6, 7, 8}


def generate_with(declarations, value_ranges=(), **recipe_fields):
    model = parse_model(f"({declarations}) => (float y) {{ y = Constant<value=float {{0}}>() }}")
    generator = InputGenerator(model, InputRanges(values=dict(value_ranges)))
    return generator.generate_inputs(InputRecipe(SizeAssignment({}), **recipe_fields), np.random.default_rng(0))


@pytest.mark.parametrize(
    ("padding", "expected"), [(Padding.RIGHT, [1, 0]), (Padding.LEFT, [0, 1]), (Padding.NONE, [1, 1])]
)
def test_single_row_is_padded(padding, expected):
    assert generate_with("int64[1,2] mask", padding=padding)["mask"].tolist() == [expected]


def test_distributions_cover_each_sign_and_large_values():
    values = {each: generate_with("float[100] x", distribution=each)["x"] for each in Distribution}
    assert values[Distribution.POSITIVE].min() > 0 > values[Distribution.NEGATIVE].max()
    assert values[Distribution.LARGE].max() > 6 > values[Distribution.NORMAL].max()


def test_conventional_names_get_valid_values():
    inputs = generate_with("float[9,40,3] x, int32[40] sequence_lens, int64 sr, float[30] scales")
    assert (inputs["sequence_lens"].min(), inputs["sequence_lens"].max()) == (5, 9)
    assert inputs["sr"] == 16_000
    assert inputs["scales"].min() >= 0.5


def test_value_range_overrides_conventions():
    ranges = {"mask": (1, 1), "ids": (2**62, 2**62 + 1), "x": (-3.0, -2.5)}
    inputs = generate_with("bool[4,4] mask, int64[50] ids, float16[50] x", ranges)
    assert inputs["mask"].all()
    assert set(inputs["ids"].tolist()) == {2**62, 2**62 + 1}
    assert -3 <= inputs["x"].min() < inputs["x"].max() <= -2.5


@pytest.mark.parametrize(
    ("value_ranges", "expected_message"),
    [
        ({"pixel": (0, 1)}, "Did you mean pixels"),
        ({"pixels": (0, 256)}, "0 and 255"),
        ({"pixels": (0.2, 0.8)}, "no integer"),
    ],
)
def test_unusable_value_range_names_cause(value_ranges, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        generate_with("uint8[2] pixels", value_ranges)


def test_only_8_bit_integers_use_whole_range():
    inputs = generate("int8[5000] pixels, int64[100] counts")
    assert [(value.min(), value.max()) for value in inputs.values()] == [(-128, 127), (1, 3)]


@pytest.mark.parametrize(
    ("declarations", "dims", "expected_message"),
    [
        ("float[batch] x", {"bach": 1}, "Did you mean batch"),
        ("float[2] x", {"N": 1}, "no named dimension"),
        ("float[] x", {}, "no declared shape"),
        ("float[N,N] x", {"N": 1 << 20}, "over the limit"),
    ],
)
def test_unusable_shape_names_cause(declarations, dims, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        generate(declarations, **dims)
