import pytest

from fusefuzz.programs import dtypes, schemas
from fusefuzz.programs.signatures import get_enumeration_values, get_operator_names, get_signature

FREE_TEXT_ATTRIBUTES = {"equation", "pattern", "delimiter", "locale", "value_string"}


def test_operator_names_follow_the_opset():
    assert "Upsample" in get_operator_names(9)
    assert "Upsample" not in get_operator_names(10)
    assert "Gelu" not in get_operator_names(19)
    assert "Gelu" in get_operator_names(20)


def test_types_follow_the_opset():
    def get_type_names(opset):
        return {dtype.name for dtype in get_signature("DequantizeLinear", opset).inputs[0].dtypes}

    assert get_type_names(10) == {"int8", "uint8", "int32"}
    assert get_type_names(25) - get_type_names(24) == {"int2", "uint2"}


def test_sequence_parameter_has_its_element_types():
    sequence, position = get_signature("SequenceErase", 17).inputs
    assert (sequence.container, position.container, position.is_optional) == ("seq", "", True)
    assert dtypes.STRING in sequence.dtypes


@pytest.mark.parametrize(
    ("op", "opset", "key", "expected"),
    [
        ("Conv", 17, "auto_pad", "NOTSET SAME_UPPER SAME_LOWER VALID"),
        ("BitShift", 17, "direction", "RIGHT LEFT"),
        ("Cast", 24, "round_mode", "up down nearest"),
        ("DepthToSpace", 17, "mode", "DCR CRD"),
        ("GridSample", 16, "mode", "bilinear nearest bicubic"),
        ("Resize", 10, "mode", "nearest linear"),
        ("Resize", 19, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil"),
        ("Resize", 19, "keep_aspect_ratio_policy", "stretch not_larger not_smaller"),
        (
            "Resize", 19, "coordinate_transformation_mode",
            "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric tf_crop_and_resize",
        ),
        ("ScatterND", 16, "reduction", "none add mul"),
        ("Einsum", 17, "equation", ""),
    ],
)  # fmt: skip
def test_enumeration_values(op, opset, key, expected):
    assert get_enumeration_values(op, opset, key) == tuple(expected.split())


def test_every_string_attribute_is_an_enumeration_or_known_free_text():
    """The values are parsed from prose, so this fails if a release of ONNX words them in a new way."""
    unparsed_keys = {
        key
        for opset in range(7, 29)
        for op in get_operator_names(opset)
        for key, attribute in schemas.get_schema(op, opset).attributes.items()
        if attribute.kind == "STRING" and not get_enumeration_values(op, opset, key)
    }
    assert unparsed_keys == FREE_TEXT_ATTRIBUTES
