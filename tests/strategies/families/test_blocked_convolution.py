import pytest


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "edges"),
    [
        ("blocked-branches", "MaxPool>Add Conv>Add"),
        ("blocked-branches", "AveragePool>Mul"),
        ("blocked-operators", "Conv>Upsample"),
        ("blocked-operators", "Conv>QuickGelu"),
        ("blocked-operators", "Conv>FusedConv"),
        ("shared-filter", "Conv"),
    ],
)
def test_form_is_blocked(name, edges, find_program, available_passes):
    if "NchwcTransformer" not in available_passes:
        pytest.skip("onnxruntime has no blocked layout on this processor")
    assert find_program(name, edges, created="ReorderOutput")


def test_sum_of_two_convs_is_fused(find_program):
    assert find_program("conv-sum", "Conv>Add", created="FusedConv", removed="Add")
