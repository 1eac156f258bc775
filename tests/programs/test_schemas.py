from fusefuzz.programs import schemas
from fusefuzz.programs.program import Node


def test_schema_depends_on_opset():
    assert schemas.get_schema("Softmax", 12).attributes["axis"] == schemas.Attribute("INT", False, 1)
    assert schemas.get_schema("Softmax", 13).attributes["axis"].default == -1
    assert (schemas.has_schema("Gelu", 19), schemas.has_schema("Gelu", 20)) == (False, True)


def test_variadic_input_name_repeats():
    assert schemas.get_schema("Concat", 17).get_input_name(3) == "inputs"


def test_set_input_pads_and_trims_omitted_inputs():
    node = Node("Clip", ["x"], ["y"])
    schemas.set_input(node, 2, "maximum")
    assert node.inputs == ["x", "", "maximum"]
    schemas.set_input(node, 2, "")
    assert node.inputs == ["x"]
