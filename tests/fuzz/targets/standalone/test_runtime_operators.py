from support import parse_model

from fusefuzz.targets.standalone.model_checks import describe_checker_error


def check_nodes(nodes):
    original, optimized = (
        parse_model(f"(float[2] x) => (float[2] y) {{ {text} }}").SerializeToString() for text in ("y = Neg(x)", nodes)
    )
    return describe_checker_error(original, optimized)


def test_operator_of_onnxruntime_in_default_domain_is_valid():
    assert not check_nodes("y = SimplifiedLayerNormalization(x, x)")


def test_other_errors_are_still_reported():
    assert "Gelu" in check_nodes("y = Gelu(x)")
    assert "topologically" in check_nodes("y = SimplifiedLayerNormalization(t, x) t = Neg(x)")
