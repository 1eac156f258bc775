import msgspec
import pytest
from support import ROOT, create_evaluator

from fusefuzz import family
from fusefuzz.campaign.example_search import SAMPLE_COUNT, ExampleSearch
from fusefuzz.records.pass_hints import PassHints

pytestmark = pytest.mark.slow
GUARDED = ROOT / "tests" / "support" / "guarded_passes.py"
ASINH_FAMILY = family()(lambda builder: builder.Asinh(builder.input([2, 3])))


def search_examples(attribute, max_probe_count):
    runner = create_evaluator(f"{GUARDED}:{attribute}").runner
    hints = msgspec.json.decode(runner.executor.target_info.pass_hints, type=PassHints)
    search = ExampleSearch(runner, hints, [ASINH_FAMILY], seed=0)
    return search.find_examples(max_probe_count), search.probe_count


def test_search_builds_operators_constants_and_shapes_that_guards_require():
    examples, probe_count = search_examples("replace_scaled_softsign", 400)
    assert examples
    assert probe_count <= 400
    for program in examples:
        assert {"Softsign", "Mul"} <= {node.op for node in program.nodes}
        assert any(array.tolist() == 1.75 for array in program.weights.values())
    assert list(map(repr, search_examples("replace_scaled_softsign", probe_count)[0])) == list(map(repr, examples))


def test_search_ends_early_if_families_fire_pass():
    assert search_examples("replace_asinh", 400) == ([], SAMPLE_COUNT)
