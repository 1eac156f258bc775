from collections.abc import Sequence
from typing import Any

import onnxoptimizer

DISTRIBUTION_NAME = "onnxoptimizer"


def list_passes() -> list[str]:
    return [name for name in onnxoptimizer.get_fuse_and_elimination_passes() if name != "nop"]


def optimize_model(model: Any, disabled_passes: Sequence[str]) -> Any:
    enabled_passes = [name for name in list_passes() if name not in disabled_passes]
    return onnxoptimizer.optimize(model, ["nop", *enabled_passes])
