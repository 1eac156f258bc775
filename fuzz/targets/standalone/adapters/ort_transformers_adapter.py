from collections.abc import Sequence
from typing import Any

import sympy  # noqa: F401 (without it the optimizer silently skips shape inference)
from onnxruntime.transformers import optimizer
from onnxruntime.transformers.fusion_options import FusionOptions

DISTRIBUTION_NAME = "onnxruntime"
# The package adds its directory to sys.path, and imports these as top-level modules.
MONITORED_MODULES = ("fusion_", "onnx_model_bert")


def list_passes() -> list[str]:
    flags = [name for name, is_set in vars(FusionOptions("bert")).items() if name.startswith("enable_") and is_set]
    return [name for name in flags if name != "enable_shape_inference"]


def optimize_model(model: Any, disabled_passes: Sequence[str]) -> Any:
    options = FusionOptions("bert")
    for name in disabled_passes:
        setattr(options, name, False)
    # Any other opt_level requires torch, and also runs onnxruntime's C++ optimizer.
    return optimizer.optimize_model(model, "bert", optimization_options=options, opt_level=0).model
