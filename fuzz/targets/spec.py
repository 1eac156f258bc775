"""The capabilities of a target. Other modules branch on these, and never on a target's name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto


class PassTracing(Enum):
    """How the adapter determines which passes fired."""

    # The optimizer logs them. Logging doubles the cost of a small program, so campaigns trace a sample.
    LOG = auto()
    # The adapter calls each pass itself and compares the model before and after, on every program.
    DIRECT = auto()
    # The optimizer runs again with passes disabled, so only the requested passes are traced.
    RERUN = auto()
    # The target has no individual passes.
    NONE = auto()


class Saturation(Enum):
    """When the target's 8-bit kernels may accumulate in 16 bits and saturate."""

    NEVER = auto()
    WITHOUT_VNNI = auto()
    ALWAYS = auto()


@dataclass(frozen=True, kw_only=True)
class TargetSpec:
    # One line for `fusefuzz list targets`.
    description: str

    # Modules in `standalone`: the adapter, and the functions that call the optimizer, which are copied into repro.py.
    adapter_module: str = "rewriter"
    calls_module: str = ""
    # The module that is importable if the target is installed, and the extra of fusefuzz that installs it.
    required_module: str = ""
    extra: str = ""

    is_user_pass: bool = False
    # It executes the optimized model itself. Any other target returns a model, which runs on unoptimized onnxruntime.
    is_runtime: bool = False
    # It is the runtime that also executes the unfused side.
    is_baseline_runtime: bool = False
    supports_levels: bool = False
    # It optimizes the independent subgraphs of a merged model as it would optimize each alone.
    supports_merged_models: bool = False
    # Each call starts a process, which costs far more than optimizing a program.
    starts_process: bool = False
    # Its adapter handles a `ProbeJob`.
    supports_probes: bool = False
    # The built-in families were written for its passes. On other targets, a campaign must learn which families fire.
    has_dedicated_families: bool = False
    # Optimizing a program costs about ten times as much as generating one.
    is_slow: bool = True
    # The time beyond the timeout that each process may spend on lazy initialization, such as imports.
    initialization_seconds: float = 2.0

    pass_tracing: PassTracing = PassTracing.RERUN
    # A regular expression for the suffixes that distinguish several registrations of one pass.
    pass_suffix_pattern: str = ""

    # It may rely on ONNX shape inference where onnxruntime's kernel produces another shape.
    trusts_shape_inference: bool = True
    # It treats an initializer as a constant even if the caller can override it.
    freezes_initializers: bool = False
    # It removes the inputs that no node reads, by design.
    removes_unused_inputs: bool = False
    # Its results are for any ONNX consumer, so they must pass the ONNX checker.
    produces_standard_models: bool = True
    # It computes 64-bit types in 32 bits, and 16-bit floats without intermediate rounding.
    narrows_types: bool = False
    saturation: Saturation = Saturation.NEVER
    # Keys of the table in oracle/tolerances/precision_loss.py.
    lossy_passes: frozenset[str] = frozenset()

    # Report text: appended to the version in the terminal, added to report.html, and the opening of report.md.
    precision_note: str = ""
    report_note: str = ""
    issue_introduction: str = ""

    @property
    def is_independent_runtime(self) -> bool:
        """Whether the two sides run on different kernels."""
        return self.is_runtime and not self.is_baseline_runtime

    def normalize_pass_names(self, passes: Sequence[str]) -> list[str]:
        """Return the distinct names of `passes` without their registration suffixes."""
        return list(dict.fromkeys(re.sub(self.pass_suffix_pattern, "", name) for name in passes))
