import onnx
from support import compile_graph, create_evaluator, generate_programs

from fusefuzz.oracle.merged_models import merge_programs, screen_merged_models
from fusefuzz.oracle.properties import serialization

DIVISION = """(int32[2] a{0}, int32[2] b{0}) => (int32[2] y{0}) <int32 n{0} = {{{1}}}>
    {{ t{0} = Div(n{0}, a{0})  y{0} = Mul(t{0}, b{0}) }}"""


def create_division(suffix, numerator):
    """DivMulFusion is wrong on integers, and fires only if the numerator is 1."""
    return compile_graph(DIVISION.format(suffix, numerator), **{f"a{suffix}": [2, 3], f"b{suffix}": [8, 9]})


def test_merged_model_is_valid_and_contains_all_members():
    programs = [generated.compiled for generated in generate_programs("conv-act", 120, mutate=False) if generated]
    merged_models = merge_programs(dict(enumerate(programs)))
    assert sum(len(merged.members) for merged in merged_models) > 0.9 * len(programs)
    for merged in merged_models:
        model = onnx.ModelProto.FromString(merged.create_job().model)
        onnx.checker.check_model(model, full_check=True)
        assert len(model.graph.node) == sum(len(member.program.nodes) for member in merged.members.values())


def test_programs_with_common_name_are_not_merged():
    assert merge_programs({0: create_division("p", 5), 1: create_division("p", 7)}) == []


def test_screening_omits_failing_member():
    programs = {0: create_division("p", 5), 1: create_division("q", 1), 2: create_division("r", 7)}
    assert list(screen_merged_models(create_evaluator(), programs)) == [0, 2]


def test_sampled_reload_of_member_passes(monkeypatch):
    monkeypatch.setattr(serialization, "RELOAD_INTERVAL", 1)
    programs = {0: create_division("p", 5), 1: create_division("r", 7)}
    assert list(screen_merged_models(create_evaluator(), programs)) == [0, 1]
