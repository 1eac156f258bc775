from functools import partial

import onnx

from fusefuzz.targets.standalone.user_pass.code_scan import CodeScan

ACTIVATIONS = {"Relu", "NotAnOperator"}


def is_activation(node):
    return node.op_type in ACTIVATIONS


def count_patterns(producer, model):
    onnx.checker.check_model(model)
    return sum(is_activation(node) or node.op_type in (producer, "Gemm") for node in model.graph.node)


def test_operators_are_found_in_constants_helpers_and_arguments_but_not_in_libraries():
    assert CodeScan({"pass": partial(count_patterns, "Conv")}).list_operators() == ["Conv", "Gemm", "Relu"]


class BaseFusion:
    def has_exponent(self, value):
        return value == 3.5


class Fusion(BaseFusion):
    def __init__(self):
        self.operator = "Pow"

    def run(self, model):
        return self.has_exponent(model)


def test_bound_method_gives_state_and_inherited_code_but_not_constructor():
    scan = CodeScan(Fusion().run)
    assert (scan.list_operators(), scan.list_numbers()) == (["Pow"], [3.5])
    assert {code.co_name for code in scan.code_objects} == {"run", "has_exponent"}
