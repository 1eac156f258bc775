import onnx
import pytest
from onnx import helper, numpy_helper

from fusefuzz.targets.standalone.structure import has_structure_changed

TEXT = """
<ir_version: 9, opset_import: ["": 17, "local": 1]>
g (float[2] x, bool c) => (float[2] y) <float[2] w = {1, 2}> {
  a = Softmax<axis = -1>(x)
  k = Constant<value_float = 3.0>()
  b = local.Scale(a, k)
  y = If(c) <
    then_branch = t () => (float[2] p) <float[2] v = {5, 6}> { p = Sub(b, v) },
    else_branch = e () => (float[2] q) { q = Div(w, a) }
  >
}
<domain: "local", opset_import: ["": 17]>
Scale (left, right) => (product) { product = Mul(left, right) }
"""


def parse_edited(*replacements):
    text = TEXT
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new)
    return onnx.parser.parse_model(text)


@pytest.mark.parametrize(
    "replacement",
    [
        ("{1, 2}", "{1, 3}"),
        ("{5, 6}", "{5, 7}"),
        ("axis = -1", "axis = -2"),
        ("3.0", "4.0"),
        ("Sub(b, v)", "Sub(v, b)"),
        ("Div(w, a)", "Div(w, b)"),
        ("Mul(left", "Add(left"),
        ("q = Div(w, a)", "q = Div(w, a) unused = Neg(q)"),
    ],
)
def test_rewrite_is_a_change(replacement):
    assert has_structure_changed(parse_edited(), parse_edited(replacement))


@pytest.mark.parametrize(
    "replacements",
    [
        [("b = local", "renamed = local"), ("Sub(b", "Sub(renamed")],
        [("v = {", "renamed = {"), ("b, v)", "b, renamed)")],
        [("Scale", "Renamed"), ("product", "result")],
        [("value_float = 3.0", "value = float {3.0}")],
        [("(float[2] p)", "(float[N] p)")],
    ],
)
def test_names_and_annotations_are_no_change(replacements):
    assert not has_structure_changed(parse_edited(), parse_edited(*replacements))


def test_order_documentation_and_encoding_are_no_change():
    model = parse_edited()
    if_node = model.graph.node[-1]
    for graph in (model.graph, if_node.attribute[0].g):
        graph.doc_string = graph.node[0].name = "edited"
        graph.value_info.append(helper.make_empty_tensor_value_info("a"))
        tensor = graph.initializer[0]
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name))
    if_node.attribute.reverse()
    model.graph.node.reverse()
    assert not has_structure_changed(parse_edited(), model)


def test_invalid_model_is_compared_without_an_error():
    model = parse_edited(("Softmax<axis = -1>(x)", "Softmax<axis = -1>(y)"), ("Mul(left", "local.Scale(left"))
    model.graph.initializer[0].dims[0] = 5
    assert has_structure_changed(parse_edited(), model)
