"""Measures whether onnxruntime's uint8 x int8 kernel saturates on this machine.

That depends on AVX-512 VNNI, AVX-VNNI and the architecture, and no portable list of processor features has them all.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import onnx.parser

from .jobs import ExecutionResult, Job, UnfusedJob

SIZE = 64
# The sum of two such products exceeds the int16 range.
ACTIVATION, WEIGHT = 255, 127


@cache
def _create_probe_job() -> UnfusedJob:
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 13]> g (uint8[{SIZE}, {SIZE}] x, int8[{SIZE}, {SIZE}] w)'
        f" => (int32[{SIZE}, {SIZE}] y) {{ y = MatMulInteger(x, w) }}"
    )
    inputs = {"x": np.full((SIZE, SIZE), ACTIVATION, np.uint8), "w": np.full((SIZE, SIZE), WEIGHT, np.int8)}
    return UnfusedJob(model.SerializeToString(), inputs)


def has_saturating_kernel(run_job: Callable[[Job], ExecutionResult]) -> bool:
    outputs = run_job(_create_probe_job()).outputs
    return any((value != SIZE * ACTIVATION * WEIGHT).any() for value in outputs.values())
