import numpy as np
import pytest
from support import create_evaluator, parse_model

from fusefuzz.programs.build import CompiledProgram, infer_types
from fusefuzz.programs.convert import from_model
from fusefuzz.triage.pipeline import triage_failure

# `r` is declared with a batch size of 1, which onnxruntime folds into the shape of the Reshape.
GRAPH = """(float[N,2,3] x) => (float[N,M] y) <int64[1] zero = {0}, int64[1] rest = {-1}, float[1,2,3] r>
    { r = Relu(x) s = Shape(r) n = Gather(s, zero) shape = Concat<axis=0>(n, rest)
      t = Transpose<perm=[0,2,1]>(r) y = Reshape(t, shape) }"""


@pytest.mark.parametrize("is_file", [False, True])
def test_stale_annotation_is_only_condition(is_file, tmp_path):
    model, path = parse_model(GRAPH), tmp_path / "model.onnx"
    path.write_bytes(model.SerializeToString())
    program = from_model(model, {"x": np.ones((4, 2, 3), np.float32)})
    compiled = CompiledProgram(program, path if is_file else path.read_bytes(), infer_types(program)[1])
    evaluator = create_evaluator()
    result = triage_failure(evaluator, compiled, evaluator.evaluate_program(compiled))
    assert [condition.text for condition in result.signature.conditions] == [
        "the model's shape annotation is stale: it declares 'r' as [1, 2, 3], but the shape is [4, 2, 3]"
    ]
