"""How often the fused side is repeated to expose a failure that occurs only in some runs."""

from dataclasses import dataclass, field

# The files of a finding that hold `RepetitionPlan.preceding_models`, by their zero-padded index.
PRECEDING_MODEL_NAME = "preceding-{}.onnx"


@dataclass(frozen=True)
class RepetitionPlan:
    """The repetition ends at the first limit that it reaches. The defaults are those of `replay` and repro.py."""

    # A failure in one run of 200 is then missed with a probability below 1%.
    max_run_count: int = 1000
    # Enough to estimate the failure rate within about a quarter.
    max_failure_count: int = 20
    max_seconds: float = 30.0
    # Start in a new process, because the first call in a process can be the only one that fails.
    restarts_process: bool = True
    # If given, each run is in a new process that has optimized these models first.
    preceding_models: tuple[bytes, ...] = field(default=(), repr=False)
