import pytest


@pytest.mark.parametrize(
    "op",
    [
        "QLinearAdd",
        "QLinearMul",
        "QLinearConcat",
        "QLinearSoftmax",
        "QLinearSigmoid",
        "QLinearLeakyRelu",
        "QLinearAveragePool",
        "QLinearGlobalAveragePool",
    ],
)
def test_transposes_cancel_around_qlinear_operator(op, find_program):
    assert find_program("transpose-qlinear", op, removed="Transpose")


@pytest.mark.parametrize("op", ["DequantizeLinear", "Tile", "Pad", "CastLike", "QuickGelu"])
def test_transposes_cancel_around_operand_form(op, find_program):
    assert find_program("transpose-operands", op, removed="Transpose")


def test_transposes_cancel_around_a_cropping_resize(find_program):
    def crops_with_antialias(program):
        attributes = next(node.attrs for node in program.nodes if node.op == "Resize")
        return attributes.get("antialias") and attributes.get("coordinate_transformation_mode") == "tf_crop_and_resize"

    assert find_program("channels-last-resize", removed="Transpose", condition=crops_with_antialias)
