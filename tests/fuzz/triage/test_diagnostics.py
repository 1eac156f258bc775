import numpy as np
from support import parse_program
from support.faulty_passes import wrong_value
from support.stubs import apply_passes, create_stub_evaluator

from fusefuzz import Target
from fusefuzz.programs.build import compile_program
from fusefuzz.triage.diagnostics import collect_diagnostics
from fusefuzz.triage.pipeline import TriageResult


def test_reference_receives_same_inputs_as_both_sides():
    target = Target("onnxsim")
    assert target.spec.freezes_initializers
    graph = "(float[2] x, float[2] w) => (float[2] y) { t = Relu(x) y = Add(t, w) }"
    program = parse_program(graph, x=[-1, -2], w=[100, 100])
    program.weights["w"] = np.float32([1, 1])
    compiled, evaluator = compile_program(program), create_stub_evaluator(apply_passes(faulty=wrong_value), target)
    result = TriageResult(compiled, evaluator.evaluate_program(compiled))
    assert collect_diagnostics(evaluator, result).correct_side == "unfused"
