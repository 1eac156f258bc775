from collections.abc import Sequence
from typing import Any

import onnxslim
from onnxslim.core import OptimizationSettings
from onnxslim.core.pattern.registry import DEFAULT_FUSION_PATTERNS

DISTRIBUTION_NAME = "onnxslim"
MONITORED_MODULES = ("onnxslim.core.optimization", "onnxslim.core.pattern.")
# The graph_fusion stage applies the fusion patterns, which are disabled individually.
STAGES = [stage for stage in OptimizationSettings.keys() if stage != "graph_fusion"]  # noqa: SIM118
# These edit the graph in place and return no nodes, so they are traced by disabling them.
IN_PLACE_PATTERNS = ("FusionGemmMul", "FusionGemmAdd", "EliminationReshapeAs", "EliminationTransposeViewTranspose")


def list_passes() -> list[str]:
    return [*STAGES, *DEFAULT_FUSION_PATTERNS]


def optimize_model(model: Any, disabled_passes: Sequence[str]) -> Any:
    return onnxslim.slim(
        model,
        skip_optimizations=[name for name in disabled_passes if name in STAGES],
        skip_fusion_patterns=[name for name in disabled_passes if name not in STAGES],
    )


def list_hooks() -> list[tuple[str, Any, str]]:
    """Return, for each pattern, the method whose result is true when the pattern fires."""
    names = [name for name in DEFAULT_FUSION_PATTERNS if name not in IN_PLACE_PATTERNS]
    return [(name, matcher, "rewrite") for name in names for matcher in DEFAULT_FUSION_PATTERNS[name]]
