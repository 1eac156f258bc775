import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies

from fusefuzz.targets.standalone.wire import encode_message, receive_message

SHAPES = numpy_strategies.array_shapes(min_dims=0, min_side=0, max_side=3)
ARRAYS = st.one_of(
    numpy_strategies.arrays(st.sampled_from(["bool", "uint8", "int64", "float16", ">f8"]), SHAPES),
    numpy_strategies.arrays(object, SHAPES, elements=st.text()),
)
MESSAGES = st.recursive(
    st.none() | st.integers() | st.text() | st.binary() | ARRAYS,
    lambda children: st.lists(children) | st.dictionaries(st.text("abc"), children),
    max_leaves=6,
)


def make_comparable(value):
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tolist() if value.dtype == object else value.tobytes()
    if isinstance(value, dict):
        return {key: make_comparable(item) for key, item in value.items()}
    return list(map(make_comparable, value)) if isinstance(value, list) else value


@settings(max_examples=25)
@given(st.lists(MESSAGES, max_size=3))
def test_consecutive_messages_round_trip(messages):
    stream = io.BytesIO(b"".join(map(encode_message, messages)))
    assert make_comparable([receive_message(stream) for _ in messages]) == make_comparable(messages)
    assert stream.read() == b""


def test_truncated_message_is_end_of_file():
    encoded = encode_message({"model": b"bytes"})
    for length in range(len(encoded)):
        with pytest.raises(EOFError):
            receive_message(io.BytesIO(encoded[:length]))
