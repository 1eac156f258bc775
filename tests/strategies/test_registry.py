"""Properties of every built-in family."""

import itertools

import onnx
import pytest
from support import generate_programs, run_unfused

from fusefuzz import Target, run_campaign
from fusefuzz.programs import dtypes
from fusefuzz.strategies.program_seed import compute_checksum
from fusefuzz.strategies.registry import FAMILIES

SAMPLE_SIZE = 40
TRACE_BATCH_SIZE = 10
# The rarest declared pass fires on about one program in 150.
MAX_TRACED_PROGRAMS = 1000

# Declared passes that a family's unmutated programs do not fire on onnxruntime 1.32.0. The declarations steer the
# scheduler, so removing one changes the programs of a campaign seed.
UNFIRED_PASSES = {
    "conv-residual": {"ConvActivationFusion"},
    "bf16-act": {"GeluFusionL1", "GeluFusionL2"},
    "pool-transpose": {"TransposeOptimizer_CPUExecutionProvider"},
    "resize": {"TransposeOptimizer"},
    "channels-last": {"TransposeOptimizer", "NhwcTransformer"},
    # The pass converts only weights that exceed 7 bits, which these families avoid.
    "integer-matmul": {"Avx2WeightS8ToU8Transformer"},
    "integer-conv": {"Avx2WeightS8ToU8Transformer"},
}
# The example user pass, and a pass that onnxruntime registers only with `session.x64quantprecision`.
OPTIONAL_PASSES = {"channel_shuffle", "Avx2WeightS8ToU8Transformer"}


def generate_unmutated_programs(name, count):
    return (generated.compiled for generated in generate_programs(name, count, mutate=False) if generated)


@pytest.mark.parametrize("name", FAMILIES)
def test_family_generates_valid_distinct_programs(name):
    programs = list(generate_unmutated_programs(name, SAMPLE_SIZE))
    for compiled in programs:
        onnx.checker.check_model(compiled.serialized_model, full_check=True)
        assert all(dtypes.is_native(array.dtype) for array in compiled.inputs.values())
    assert len(programs) >= 0.8 * SAMPLE_SIZE
    assert len(set(map(compute_checksum, programs))) >= 0.95 * len(programs)


@pytest.mark.slow
@pytest.mark.parametrize("name", FAMILIES)
def test_most_programs_of_a_family_run_on_onnxruntime(name):
    programs = list(generate_unmutated_programs(name, SAMPLE_SIZE))
    assert sum(bool(run_unfused(compiled).error) for compiled in programs) <= 0.3 * len(programs)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if family.aims])
def test_family_fires_each_declared_pass(name, available_passes, get_fired_passes):
    declared_passes = set(FAMILIES[name].aims)
    assert declared_passes - OPTIONAL_PASSES <= set(available_passes)
    unfired_passes = declared_passes.intersection(available_passes) - UNFIRED_PASSES.get(name, set())
    for programs in itertools.batched(
        generate_unmutated_programs(name, MAX_TRACED_PROGRAMS), TRACE_BATCH_SIZE, strict=False
    ):
        if not unfired_passes:
            break
        unfired_passes -= get_fired_passes(programs, unfired_passes)
    assert not unfired_passes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pass_name", "config_key"),
    [
        ("GeluApproximation", "optimization.enable_gelu_approximation"),
        ("CastChainElimination", "optimization.enable_cast_chain_elimination"),
        ("DQMatMulNBitsFusion", "session.enable_dq_matmulnbits_fusion"),
    ],
)
def test_campaign_selects_the_families_of_an_opt_in_pass(pass_name, config_key):
    target = Target(session_config=((config_key, "1"),))
    summary = run_campaign(target, passes=[pass_name], seed=0, max_programs=64, max_findings=1000, jobs=1)
    assert summary.passes[pass_name] > 0
