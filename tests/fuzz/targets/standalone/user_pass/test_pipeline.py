from operator import attrgetter

import pytest
from support import parse_model
from support.faulty_passes import no_op

from fusefuzz.targets.standalone.structure import has_structure_changed
from fusefuzz.targets.standalone.user_pass.pipeline import Pipeline

pytest.importorskip("onnxscript")
from support import pass_styles

GRAPH = "(float[2] x) => (float[2] y) { t = Neg(x) y = Relu(t) }"
FUNCTION_NAMES = ["replace_operator", "return_count", "return_tuple", "edit_ir_model", "optimizer", "optimizer.run"]


def list_operators(model):
    return [node.op_type for node in model.graph.node]


@pytest.mark.parametrize(
    ("attribute", "expected_names", "faulty_name"),
    [
        *((name, [name], name) for name in (*FUNCTION_NAMES, "partial", "ReplaceRelu", "ReluRule")),
        ("edit_unannotated_ir_model", ["edit_unannotated_ir_model"], "edit_unannotated_ir_model"),
        ("rule", ["ReluRule"], "ReluRule"),
        ("rule_set", ["double_negation", "ReluRule"], "ReluRule"),
        ("rule_list", ["double_negation", "ReluRule"], "ReluRule"),
        ("ir_pass", ["ReplaceRelu"], "ReplaceRelu"),
        ("manager", ["CopyModel", "ReplaceRelu", "CopyModel_2"], "ReplaceRelu"),
        ("manager_with_rules", ["ShapeInferencePass", "double_negation", "ReluRule"], "ReluRule"),
        ("mixed_list", ["double_negation", "CopyModel", "replace_operator"], "replace_operator"),
        ("mixed_dict", ["negation", "copy", "relu"], "relu"),
    ],
)
def test_each_style_is_named_traced_and_disabled(attribute, expected_names, faulty_name):
    pipeline = Pipeline(attribute, attrgetter(attribute)(pass_styles), has_structure_changed)
    assert pipeline.list_passes() == expected_names
    assert list_operators(pipeline.optimize_model(parse_model(GRAPH), [])) == ["Neg", "Abs"]
    assert pipeline.trace.fired_names == [faulty_name]
    assert list_operators(pipeline.optimize_model(parse_model(GRAPH), [faulty_name])) == ["Neg", "Relu"]
    assert pipeline.trace.fired_names == []
    other_names = [name for name in expected_names if name != faulty_name]
    assert list_operators(pipeline.optimize_model(parse_model(GRAPH), other_names)) == ["Neg", "Abs"]


def test_repeated_function_gets_distinct_names():
    assert Pipeline("PASSES", [no_op, no_op]).list_passes() == ["no_op", "no_op_2"]


@pytest.mark.parametrize("list_nodes", [lambda graph: graph.node, list])
def test_unannotated_function_reports_its_own_error(list_nodes):
    def fuse(model):
        if any(node.op_type == "Relu" for node in list_nodes(model.graph)):
            raise TypeError("Relu is not supported")

    with pytest.raises(TypeError, match="Relu is not supported"):
        Pipeline("fuse", fuse).optimize_model(parse_model(GRAPH), [])


def test_missing_return_on_one_path_is_an_error():
    def fuse(model):
        if not model.graph.initializer:
            return None
        return model

    pipeline = Pipeline("fuse", fuse)
    with pytest.raises(TypeError, match="returned NoneType"):
        pipeline.optimize_model(parse_model(GRAPH), [])
    assert pipeline.trace.fired_names == ["fuse"]


def convert_file(path: str):
    pass


@pytest.mark.parametrize(
    ("value", "expected_cause"),
    [
        (1, "its type is int"),
        ([], "it is empty"),
        ({"name": "text"}, "its type is str"),
        (lambda: None, "too many positional arguments"),
        (lambda model, level: None, "missing a required argument: 'level'"),
        (convert_file, "annotated as str"),
        (pass_styles.Optimizer, "it is a class"),
    ],
)
def test_value_that_is_no_pass_is_refused_with_accepted_forms(value, expected_cause):
    with pytest.raises(TypeError, match=f"cannot be called as a pass: .*{expected_cause}.*RewriteRuleSet"):
        Pipeline("PASSES", value)
