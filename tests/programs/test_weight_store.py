import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from fusefuzz.programs import dtypes
from fusefuzz.programs.build import compile_program
from fusefuzz.programs.program import Node, Program
from fusefuzz.programs.weight_store import ALIGNMENT_BYTES, MIN_ALIGNED_BYTES, MIN_STORED_BYTES, PAGE_BYTES, WeightStore

LARGE_WEIGHT = np.arange(MIN_ALIGNED_BYTES // 4 + 1, dtype=np.float32)


@pytest.fixture
def store(tmp_path):
    return WeightStore(tmp_path, 2 * LARGE_WEIGHT.nbytes)


def create_program(weight):
    return Program([Node("Neg", ["w"], ["y"])], {"w": weight}, ["y"])


def test_stored_tensors_are_aligned_and_keep_their_values(store):
    first, second = store.store_tensor(LARGE_WEIGHT), store.store_tensor(-LARGE_WEIGHT)
    assert (first.offset, second.offset) == (0, MIN_ALIGNED_BYTES + ALIGNMENT_BYTES)
    np.testing.assert_array_equal(first, LARGE_WEIGHT)
    np.testing.assert_array_equal(second, -LARGE_WEIGHT)


def test_smaller_tensors_are_aligned_to_a_page(store):
    offsets = [store.store_tensor(np.zeros(MIN_STORED_BYTES + 1, np.uint8)).offset for _ in range(2)]
    assert offsets == [0, MIN_STORED_BYTES + PAGE_BYTES]


@pytest.mark.parametrize(
    "value",
    [
        np.zeros(MIN_STORED_BYTES - 1, np.uint8),
        np.zeros(MIN_STORED_BYTES, dtypes.BFLOAT16),
        np.full(MIN_STORED_BYTES // 8, "a", object),
        np.tile(LARGE_WEIGHT, 5),
    ],
    ids=["small", "non-native", "strings", "over-capacity"],
)
def test_unsuitable_tensor_stays_in_memory(store, value):
    assert store.store_tensor(value) is value


def test_model_refers_to_stored_weight(store, tmp_path):
    store.store_tensor(-LARGE_WEIGHT)
    path = compile_program(create_program(store.store_tensor(LARGE_WEIGHT))).serialized_model
    assert path.parent == tmp_path
    assert path.stat().st_size < 1000
    np.testing.assert_array_equal(numpy_helper.to_array(onnx.load(path).graph.initializer[0]), LARGE_WEIGHT)


def test_slice_of_stored_weight_is_serialized_inline(store):
    compiled = compile_program(create_program(store.store_tensor(LARGE_WEIGHT)[3:5]))
    assert isinstance(compiled.serialized_model, bytes)
    assert numpy_helper.to_array(compiled.model.graph.initializer[0]).tolist() == [3, 4]
