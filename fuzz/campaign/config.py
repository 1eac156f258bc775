"""The parameters of a campaign."""

import hashlib
import json
import secrets
from dataclasses import dataclass, field
from pathlib import Path

from ..records.issue import Severity
from ..targets.embedded_file import EmbeddedFile
from ..targets.target import Target
from ..version import VERSION
from .family_loader import FamilySpec

DEFAULT_MAX_SECONDS = 30.0
# These fields of `Target` contain paths, which differ between machines. `merge` compares the versions separately.
TARGET_LOCATION_FIELDS = ("name", "file", "python", "custom_op_libraries", "provider_library")


def choose_seed(seed: int | None) -> int:
    return secrets.randbits(32) if seed is None else seed


@dataclass(frozen=True)
class PassExamples:
    """Programs that fire a user pass, in the form of `serialize_partition`."""

    family_name: str
    serialized_programs: tuple[bytes, ...]


@dataclass(frozen=True, kw_only=True)
class CampaignConfig:
    seed: int
    target: Target = field(default_factory=Target)
    # Empty selects all built-in families.
    family_specs: tuple[FamilySpec, ...] = ()
    # The passes given with --pass.
    target_passes: tuple[str, ...] = ()
    max_time: float | None = None
    max_programs: int | None = None
    max_findings: int | None = None
    # The minimum number of programs on which each of `target_passes`, or else a user pass, must fire.
    min_fired: int = 1
    worker_count: int | None = None
    dask_address: str | None = None
    known_findings_path: Path | None = None
    # The interpreter of the build whose failures are not reported.
    baseline_python: str | None = None
    fail_on: Severity = Severity.LOW
    strict: bool = False
    # False keeps the family weights fixed, as the baseline of a benchmark.
    guided: bool = True
    # `TargetInfo.pass_hints`, which the coordinator sets.
    pass_hints: str = ""
    # The result of the search that the coordinator runs before the first round.
    pass_examples: PassExamples | None = None

    @property
    def time_limit_seconds(self) -> float | None:
        return DEFAULT_MAX_SECONDS if self.max_time is None and self.max_programs is None else self.max_time

    @property
    def has_accepted_failures(self) -> bool:
        """Whether triage may show that a failure is not new."""
        return bool(self.known_findings_path or self.baseline_python)

    def compute_token(self) -> str:
        """Return a hash of the parameters that determine the programs and verdicts.

        Runs that differ only in their limits, workers or checkout directory repeat the same programs, so `merge`
        counts them once.
        """
        target = self.target
        parameters = {
            "fusefuzz": VERSION,
            "seed": self.seed,
            "target": _describe_source(target.name, target.file),
            "settings": {name: value for name, value in vars(target).items() if name not in TARGET_LOCATION_FIELDS},
            "families": [_describe_source(spec.name, spec.file) for spec in self.family_specs],
            "passes": self.target_passes,
            "strict": self.strict,
            "guided": self.guided,
            "has_baseline": self.baseline_python is not None,
        }
        return hashlib.sha256(json.dumps(parameters, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _describe_source(name: str, file: EmbeddedFile | None) -> str:
    """Return `name` with the path of `file` replaced by a hash of its content."""
    return f"{hashlib.sha256(file.content).hexdigest()}:{name.rpartition(':')[2]}" if file else name
