import numpy as np
import pytest
from support.stubs import run_on_onnxruntime

from fusefuzz.targets.jobs import ExecutionResult
from fusefuzz.targets.saturation_probe import has_saturating_kernel


@pytest.mark.parametrize(("accumulator_limit", "expected"), [(2**31 - 1, False), (2**15 - 1, True)])
def test_probe_detects_a_16_bit_sum_of_pairs(accumulator_limit, expected):
    def run_job(job):
        assert not run_on_onnxruntime(job).error
        products = job.inputs["x"].astype(int)[:, :, None] * job.inputs["w"]
        return ExecutionResult({"0": np.minimum(products[:, ::2] + products[:, 1::2], accumulator_limit).sum(axis=1)})

    assert has_saturating_kernel(run_job) == expected
