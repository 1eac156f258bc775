from gemm_rule import guarded_rule
from hypothesis import given, settings

from fusefuzz import assert_equivalent, program_strategy, run_campaign


@settings(deadline=None)  # The first example waits for the pass's process to start.
@given(program_strategy("matmul-add"))
def test_result_is_unchanged(program):
    assert_equivalent(program, guarded_rule)


def test_campaign_has_no_finding():
    summary = run_campaign(guarded_rule, seed=0, max_programs=100)
    assert not summary.findings
