import numpy as np
import pytest
from support import build_program, run_unfused

from fusefuzz.campaign.config import CampaignConfig
from fusefuzz.campaign.coordinator import stream_campaign
from fusefuzz.campaign.family_loader import FamilySpec
from fusefuzz.programs import dtypes
from fusefuzz.programs.reference import evaluate_reference
from fusefuzz.records.events import FindingReported
from fusefuzz.strategies.families.resize import BilinearResize


def build_resize(shape, **fields):
    return build_program(lambda builder: BilinearResize(**fields).build(builder, shape))


@pytest.mark.parametrize("dtype", [dtypes.FLOAT32, dtypes.BFLOAT16], ids=str)
@pytest.mark.parametrize("maps_by_scale", [False, True])
@pytest.mark.parametrize(
    ("shape", "fields", "expected_shape"),
    [
        ([1, 1, 2, 2], {"scale": 2.0}, (1, 1, 4, 4)),
        ([3, 2, 32, 16], {"scale": (2.0, 3.0), "is_channels_last": True}, (3, 4, 96, 16)),
        ([3, 3, 9, 6], {"scale": 2.0, "fixed_size": (12, 12)}, (3, 3, 18, 12)),
        ([1, 1, 32, 64], {"scale": (0.1, 0.05)}, (1, 1, 3, 3)),
        ([1, 1, 32, 64], {"size_tensor": (65, 129), "scale": (13.0, 15.0)}, (1, 1, 65, 129)),
        ([1, 1, 32, 64], {"size_tensor": (65, 129), "scale": 1.0}, (1, 1, 65, 129)),
        ([1, 1, 9, 6], {"fixed_size": (13, 13)}, (1, 1, 13, 13)),
        ([2, 3, 32, 64], {"run_time_size": (65, 129), "size_tensor": (3, 3)}, (2, 3, 65, 129)),
    ],
)
def test_first_size_field_determines_the_output(shape, fields, expected_shape, maps_by_scale, dtype, matches_reference):
    compiled = build_resize(shape, **fields, dtype=dtype, maps_by_scale=maps_by_scale)
    assert run_unfused(compiled).outputs["0"].shape == evaluate_reference(compiled.program)[0].shape == expected_shape
    assert matches_reference(compiled)


def test_coordinate_mappings_differ_for_a_fractional_output_size():
    (by_size,) = evaluate_reference(build_resize([1, 1, 5, 5], scale=1.5, maps_by_scale=False).program)
    (by_scale,) = evaluate_reference(build_resize([1, 1, 5, 5], scale=1.5, maps_by_scale=True).program)
    assert by_size.shape == by_scale.shape
    assert not np.allclose(by_size, by_scale, atol=0.01)


@pytest.mark.slow
def test_campaign_reports_wrong_kernel_shapes_and_values_separately():
    config = CampaignConfig(seed=5, family_specs=(FamilySpec("resize"),), max_programs=3000, worker_count=1)
    messages, expected_messages = set(), {"message: in shape", "message: in value"}
    for event in stream_campaign(config, is_interrupted=lambda: messages == expected_messages):
        if isinstance(event, FindingReported):
            messages.update(trait for trait in event.finding.traits if trait.startswith("message: in "))
    assert messages == expected_messages
