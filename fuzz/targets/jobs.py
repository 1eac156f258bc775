"""The requests that the server process accepts, their limits, and their result."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from ..programs.program import Array

# A generated program takes milliseconds, so this is a thousandfold margin.
DEFAULT_TIMEOUT_SECONDS = 5.0
# A generated program that hangs unfused is only rejected, so a premature timeout there causes no false finding.
GENERATED_UNFUSED_TIMEOUT_FRACTION = 0.2
# No generated program needs a tenth of this.
DEFAULT_MEMORY_BYTES = 2 << 30
# Providers other than the CPU compile kernels for each new model, and keep a driver and its caches in memory.
MIN_PROVIDER_TIMEOUT_SECONDS = 30.0
PROVIDER_MEMORY_BYTES = 4 << 30
# A user's model may be slow for legitimate reasons.
USER_MODEL_TIMEOUT_SECONDS = 60.0
# Additional limits per byte of a user's model: optimizers copy the weights many times, and some are slow.
MEMORY_PER_MODEL_BYTE = 20
SECONDS_PER_MODEL_BYTE = 2e-6

# The passes to trace even if tracing them costs additional runs. None also disables the optimizer's log.
TracedPasses = Sequence[str] | None


@dataclass(frozen=True)
class ExecutionLimits:
    # A job that takes longer is a hang. `Target.timeout` replaces it.
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS
    # A job whose resident memory exceeds this is a crash.
    memory_bytes: int = DEFAULT_MEMORY_BYTES
    # The `time.time()` at which unfinished jobs are abandoned with DeadlineExceededError.
    deadline: float = math.inf
    # The share of `timeout_seconds` that the unfused side receives.
    unfused_timeout_fraction: float = GENERATED_UNFUSED_TIMEOUT_FRACTION
    # Shorten the timeout once the target has hung. Only for callers whose hangs are later confirmed without it.
    shorten_timeout_after_hang: bool = False
    # Abandon the jobs that follow a hang of the fused side, as at the deadline.
    stop_after_hang: bool = False
    # Jobs that load the same model in the same way share a session, as the runs of an application do. New sessions
    # are retained while the server's resident memory is below this. With 0, each job loads its model.
    session_cache_bytes: int = 0

    @classmethod
    def for_user_model(cls, model_bytes: int, extra_seconds: float = 0.0) -> ExecutionLimits:
        return cls(
            timeout_seconds=USER_MODEL_TIMEOUT_SECONDS + extra_seconds + model_bytes * SECONDS_PER_MODEL_BYTE,
            memory_bytes=DEFAULT_MEMORY_BYTES + model_bytes * MEMORY_PER_MODEL_BYTE,
            unfused_timeout_fraction=1.0,
        )

    def extend_deadline(self, seconds: float) -> ExecutionLimits:
        return replace(self, deadline=self.deadline + seconds)


@dataclass(frozen=True)
class Job:
    """Subclasses set `kind` to a key of `Server.handlers`. Their field names are the keys of the message."""

    kind: ClassVar[str]
    model: bytes | Path
    inputs: Mapping[str, Array]

    def to_message(self) -> dict[str, Any]:
        model = self.model if isinstance(self.model, bytes) else str(self.model)
        return {**vars(self), "kind": self.kind, "model": model}


@dataclass(frozen=True)
class UnfusedJob(Job):
    """Run the model on onnxruntime without optimization."""

    kind = "unfused"
    # The number of runs of one session.
    run_count: int = 1
    # Ignore `Target.provider`.
    use_cpu: bool = False


@dataclass(frozen=True)
class FusedJob(Job):
    """Optimize the model with the target, and run the result."""

    kind = "fused"
    # In addition to `Target.disable`.
    disabled_passes: Sequence[str] = ()
    traced_passes: TracedPasses = ()
    return_optimized_model: bool = False
    # Only onnxruntime's adapter reads these two. The entries are added to `Target.session_config`.
    extra_session_config: Mapping[str, str] | None = None
    use_memory_arena: bool = False
    # The number of runs of one session.
    run_count: int = 1
    # Run the file that onnxruntime writes to `optimized_model_filepath`, in a new session without optimization.
    reload_saved_model: bool = False


@dataclass(frozen=True)
class ProbeJob(FusedJob):
    """Call a pass in Python without running its result, and return `condition_sites` and `comparisons`."""

    kind = "probe"


@dataclass(frozen=True)
class ValueRangeJob(Job):
    """Run the model unfused, and return [minimum, maximum] in `outputs` and the shape in `shapes` for each output."""

    kind = "value_range"


@dataclass(frozen=True)
class OutputBoundsJob(Job):
    """Run a perturbed model repeatedly, and return the extremes of its outputs in `bounds`.

    A run that fails is skipped, and its error is returned in `message`.
    """

    kind = "output_bounds"
    # By label, the outputs to observe. A run that gives another shape contributes only that shape.
    expected_shapes: Mapping[str, list[int]]
    run_count: int
    # By output label, [flat indices, lower thresholds, upper thresholds]. The runs stop early once each of these
    # elements has crossed one of its thresholds.
    stop_thresholds: Mapping[str, list[Array]] | None = None


@dataclass(frozen=True)
class ExecutionResult:
    # By label: the output's index, such as "0", or "0.2" for an item of a sequence.
    outputs: dict[str, Array] = field(default_factory=dict)
    # A `Symptom` value, `protocol.UNSUPPORTED`, `protocol.INTERNAL_ERROR`, or "" on success.
    error: str = ""
    message: str = ""
    fired_passes: list[str] = field(default_factory=list)
    model_changed: bool = False
    # Of a user pass: `points` has indices into `TargetInfo.coverage_points`, and `rules` the counts of each rule.
    # Of a built-in target in Python: `points` has hashes of branches.
    pass_coverage: dict[str, Any] = field(default_factory=dict)
    # Of a probe: [site id, hit count] for each condition that the pass evaluated, and [relation, left, right].
    condition_sites: Sequence[Sequence[int]] = ()
    comparisons: Sequence[Sequence[Any]] = ()
    # The model that produced `outputs`, and its size in bytes with external data.
    optimized_model: bytes | None = None
    optimized_model_size: int = 0
    # With `Target.provider`, the number of nodes that were assigned to each provider.
    node_counts: Mapping[str, int] = field(default_factory=dict)
    # Of the exception that a rewriter raised.
    traceback: str = ""
    # The duration of the job in the server.
    seconds: float = 0.0
    # A rewriter's adapter sets the first three, from standalone/model_checks.py, and onnxruntime's the last.
    interface_change: str = ""
    output_shape_change: str = ""
    checker_error: str = ""
    output_names: list[str] | None = None
    # The inputs that a reloaded model requires, and that the job does not have.
    missing_inputs: Sequence[str] = ()
    # The models that a rewriter optimized earlier in the same process.
    preceding_models: Sequence[bytes] = field(default=(), repr=False)
    # `error` is a crash or a hang that did not recur in a new process.
    is_intermittent: bool = False
    # `error` is a hang under a shortened timeout, which the full timeout must confirm.
    is_provisional: bool = False
    # The outputs of the runs after the first, if `run_count` exceeds 1.
    later_outputs: list[dict[str, Array]] = field(default_factory=list)
    # By label, the attributes of a `statistics.BoundsAccumulator`.
    bounds: dict[str, dict[str, Any]] = field(default_factory=dict)
    shapes: dict[str, list[int]] = field(default_factory=dict)
