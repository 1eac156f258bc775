import numpy as np
import pytest

from fusefuzz.strategies.tensor_values import SPECIAL_VALUE_TRANSFORMS, create_value_generator, generate_values


@pytest.mark.parametrize(
    ("dtype", "within", "expected"),
    [("int8", None, (-128, 127)), ("int64", None, (-6, 6)), ("uint32", None, (0, 6)), ("int8", (2, 5), (2, 5))],
)
def test_integers_cover_their_range(dtype, within, expected):
    values = generate_values(create_value_generator(0), (5000,), np.dtype(dtype), within)
    assert (values.dtype, values.min(), values.max()) == (dtype, *expected)


@pytest.mark.parametrize("dtype", ["float16", "float32", "bool", "int32", "object"])
def test_scalar_is_an_array_of_the_requested_dtype(dtype):
    values = generate_values(create_value_generator(0), (), np.dtype(dtype))
    assert isinstance(values, np.ndarray)
    assert (values.shape, values.dtype) == ((), dtype)


@pytest.mark.parametrize("name", SPECIAL_VALUE_TRANSFORMS)
def test_special_value_transform_changes_values_and_keeps_the_shape(name):
    rng = create_value_generator(0)
    values = generate_values(rng, (4, 5), np.dtype("float64"))
    transformed = SPECIAL_VALUE_TRANSFORMS[name](rng, values)
    assert transformed.shape == values.shape
    assert (transformed != values).any()
