import pytest
from support import parse_model

from fusefuzz.check.samples import SampleSearch
from fusefuzz.programs.input_generation import InputGenerator, InputRanges
from fusefuzz.targets.jobs import ExecutionResult


@pytest.mark.parametrize(
    ("seconds_per_element", "size_ranges", "expected_length"),
    [(0.01, {}, 131), (0.2, {}, 37), (100, {}, 17), (100, {"L": (1, 500)}, 500)],
)
def test_long_size_depends_on_the_estimated_run_time(seconds_per_element, size_ranges, expected_length):
    def run_unfused(inputs, timeout_seconds):
        return ExecutionResult(seconds=seconds_per_element * inputs["x"].size)

    generator = InputGenerator(parse_model("(float[1,L] x) => (float[1,L] y) { y = Neg(x) }"), InputRanges(size_ranges))
    samples = SampleSearch(generator, run_unfused, is_small_model=False, max_long_size=131).generate_samples(None)
    assert max(sample.inputs["x"].size for sample in samples) == expected_length
