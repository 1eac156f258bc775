from fusefuzz.strategies.mutations import attributes

CLIP = "(float[2] x) => (float[2] y) <float low = {0}, float high = {6}> { y = Clip(x, low, high) }"
POOL = "(float[1,1,4] x) => (float[1,1,?] y) { y = MaxPool<kernel_shape=[2], pads=[1,1]>(x) }"


def test_change_attribute_draws_values_of_each_kind(mutate, parse):
    nodes = [program.nodes[0] for program in mutate(attributes.change_attribute, parse(POOL), 150)]
    assert {node.attrs.get("ceil_mode") for node in nodes} == {None, 0, 1}
    assert [2] in [node.attrs.get("strides") for node in nodes]
    assert "SAME_UPPER" in {node.attrs.get("auto_pad") for node in nodes}
    assert {node.attrs.get("auto_pad") for node in nodes if "pads" in node.attrs} <= {None, "NOTSET"}


def test_change_attribute_edits_one_node_or_all_with_its_operator(mutate, parse):
    graph = "(float[2] x) => (float[2] y) { t = Elu(x) y = Elu(t) }"
    programs = mutate(attributes.change_attribute, parse(graph))
    edited = {tuple("alpha" in node.attrs for node in program.nodes) for program in programs}
    assert edited == {(True, False), (False, True), (True, True)}


def test_omit_attribute(mutate, parse):
    programs = mutate(attributes.omit_attribute, parse(POOL))
    assert {tuple(program.nodes[0].attrs) for program in programs} == {("kernel_shape",)}


def test_omit_optional_input(describe_mutations):
    expected = {"Clip(x, , high)", "Clip(x, low)", "Clip(x, low, )"}
    assert describe_mutations(attributes.omit_optional_input, CLIP) == expected


def test_add_optional_input(describe_mutations):
    graph = "(float[2] x) => (float[2] y) { y = Clip(x) }"
    assert describe_mutations(attributes.add_optional_input, graph) == {"Clip(x, constant)", "Clip(x, , constant)"}


def test_add_optional_output(mutate, parse, describe):
    programs = mutate(attributes.add_optional_output, parse(POOL))
    assert {len(program.nodes[0].outputs) for program in programs} == {2}
    expected = {"MaxPool(x)", "MaxPool(x); MaxPool(x)[1]", "MaxPool(x); Cast(MaxPool(x)[1])"}
    assert set(map(describe, programs)) == expected


def test_replace_operator(describe_mutations):
    graph = "(float[2] x) => (float[2] y) { y = Softmax(x) }"
    assert describe_mutations(attributes.replace_operator, graph) == {"LogSoftmax(x)", "Hardmax(x)"}


def test_lower_opset_converts_inputs_to_attributes(mutate, parse):
    programs = mutate(attributes.lower_opset, parse(CLIP, opset=12))
    assert {program.opset for program in programs} == {7, 8, 9, 10, 11}
    for program in programs:
        assert program.nodes[0].attrs == ({"min": 0, "max": 6} if program.opset < 11 else {})


def test_change_attribute_regroups_the_weight_of_a_convolution(mutate, parse):
    program = parse("(float[1,2,3] x, float[2,2,1] w) => (float[1,2,3] y) { y = Conv(x, w) }")
    program.weights["w"] = program.inputs.pop("w")
    results = mutate(attributes.change_attribute, program)
    shapes = {each.nodes[0].attrs.get("group"): each.weights[each.nodes[0].inputs[1]].shape for each in results}
    assert shapes[2] == (2, 1, 1)


def test_change_attribute_permutes_an_equation(mutate, parse):
    graph = '(float[2,2] a, float[2,2] b) => (float[2,2] y) { y = Einsum<equation="ij,jk->ik">(a, b) }'
    equations = {program.nodes[0].attrs["equation"] for program in mutate(attributes.change_attribute, parse(graph))}
    assert equations >= {"ji,jk->ik", "ij,kj->ik", "ij,jk->ki", "ij,jk"}


def test_change_several_attributes_adds_the_operand_that_a_value_needs(mutate, parse):
    graph = '(float[1,1,2,2] x) => (float[?,?,?,?] y) <int64[4] sizes = {1,1,3,3}> { y = Resize(x, "", "", sizes) }'
    nodes = [program.nodes[0] for program in mutate(attributes.change_several_attributes, parse(graph, 18), 300)]
    cropping_nodes = [
        node for node in nodes if node.attrs.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    ]
    assert any(node.attrs.get("antialias") for node in cropping_nodes)
    assert all(node.inputs[1] for node in cropping_nodes)


def test_empty_list_is_an_attribute_or_an_input(mutate, parse):
    graph = "(float[2,3] x) => (float[1,1] y) { y = ReduceSum(x) }"
    (old_program,) = mutate(attributes.empty_list_option, parse(graph, 11), 1)
    (new_program,) = mutate(attributes.empty_list_option, parse(graph, 13), 1)
    assert old_program.nodes[0].attrs == {"axes": []}
    assert new_program.weights[new_program.nodes[0].inputs[1]].shape == (0,)
