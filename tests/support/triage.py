"""Reduction states for injected failures."""

from fusefuzz.triage.predicate import FailurePredicate
from fusefuzz.triage.reduction_state import ReductionState

from . import compile_graph
from .faulty_passes import wrong_value
from .stubs import apply_passes, create_stub_evaluator


def create_state(graph, faulty_pass=wrong_value, opset=17, **inputs):
    """Return the state for a program on which `faulty_pass`, named "faulty", fails. The default turns Relu into Abs."""
    evaluator = create_stub_evaluator(apply_passes(faulty=faulty_pass), passes=["faulty"])
    compiled = compile_graph(graph, opset, **inputs)
    return ReductionState(compiled, FailurePredicate(evaluator, evaluator.evaluate_program(compiled), ["faulty"]))


def list_node_operators(program):
    return [node.op for node in program.nodes]


def create_failure(faulty_pass, body, opset=17, element_type="float"):
    """Return an evaluator of `faulty_pass`, a program with the nodes in `body`, and its failure."""
    evaluator = create_stub_evaluator(apply_passes(faulty=faulty_pass), passes=["faulty"])
    compiled = compile_graph(f"({element_type}[2] x) => ({element_type}[2] y) {{ {body} }}", opset, x=[-1, -2])
    return evaluator, compiled, evaluator.evaluate_program(compiled)
