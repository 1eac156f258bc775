"""A property-based fuzzer for the fusion passes of ONNX optimizers. docs/python-api.md describes these names."""

import os
from typing import TYPE_CHECKING, Any

from .version import VERSION

# onnxruntime uploads telemetry unless this is set before its import, which a user's family may trigger.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__version__ = VERSION
__all__ = [
    "Builder",
    "Family",
    "Finding",
    "Program",
    "Summary",
    "Target",
    "UsageError",
    "Value",
    "assert_equivalent",
    "family",
    "program_strategy",
    "run_campaign",
    "to_onnx",
]

if TYPE_CHECKING:
    from .api import (
        Builder,
        Family,
        Finding,
        Program,
        Summary,
        Target,
        UsageError,
        Value,
        assert_equivalent,
        family,
        program_strategy,
        run_campaign,
        to_onnx,
    )
else:

    def __getattr__(name: str) -> Any:
        """Import the API on first use, so that `fusefuzz --help` does not import onnx."""
        if name not in __all__:
            raise AttributeError(f"module 'fusefuzz' has no attribute {name!r}")
        from . import api

        return getattr(api, name)
