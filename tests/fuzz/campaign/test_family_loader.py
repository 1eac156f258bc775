from pathlib import Path

import onnx
import pytest
from support import parse_model

from fusefuzz import UsageError
from fusefuzz.campaign.family_loader import (
    FamilySpec,
    create_family_specs,
    load_families,
    load_family,
    regenerate_program,
)
from fusefuzz.strategies.choices import RandomChoiceSource
from fusefuzz.strategies.generation import generate_program
from fusefuzz.strategies.model_partitions import PARTITION_NODE_COUNTS


def test_seed_models_with_same_file_name_are_distinguished_by_content(tmp_path):
    paths = []
    for directory_name, operator in (("first", "Relu"), ("second", "Tanh"), ("copy", "Tanh")):
        (tmp_path / directory_name).mkdir()
        paths.append(tmp_path / directory_name / "model.onnx")
        onnx.save(parse_model(f"(float[2] x) => (float[2] y) {{ y = {operator}(x) }}"), paths[-1])
    names = list(load_families(create_family_specs([], paths)))
    assert [name.rpartition("-")[0] for name in names] == ["around-model", "around-model"]


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        ("conv-atc", "Did you mean conv-act"),
        ("math:pi", "is not a family"),
        ("absent:name", "Cannot import the family"),
    ],
)
def test_invalid_family_is_usage_error(name, expected_message):
    with pytest.raises(UsageError, match=expected_message):
        load_families(create_family_specs([name], []))


def test_seed_of_unloaded_family_is_usage_error():
    with pytest.raises(UsageError, match="same --family or --around"):
        regenerate_program("around-model.17.1f_AAEC.00000001", ())


def test_small_seed_model_with_unsorted_nodes_is_used_whole(tmp_path):
    path = tmp_path / "unsorted.onnx"
    onnx.save(parse_model("(float[2] x) => (float[2] y) { y = Neg(t) t = Relu(x) }"), path)
    assert not FamilySpec.from_seed_model(path, "unsorted").is_partitioned


@pytest.mark.slow
def test_real_network_is_cut_into_small_programs():
    path = Path(onnx.__file__).parent / "backend/test/data/light/light_shufflenet.onnx"
    family = load_family(FamilySpec.from_seed_model(path, "shufflenet"))
    programs = [generate_program(RandomChoiceSource(seed), family, 28, mutate=False).compiled for seed in range(20)]
    assert max(len(compiled.program.nodes) for compiled in programs) == max(PARTITION_NODE_COUNTS)
    assert {"Conv", "Transpose"} <= {node.op for compiled in programs for node in compiled.program.nodes}
