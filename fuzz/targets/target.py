"""The optimizer under test, and its settings."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from ..programs import dtypes
from ..programs.errors import UsageError, create_unknown_name_error
from ..programs.program import Array, DType, Program
from ..records.target_name import get_target_label, is_command
from .command_validation import COMMAND_FORM, validate_command
from .embedded_file import EmbeddedFile, get_local_path
from .library_paths import LibraryPath, resolve_library_paths, resolve_provider_library
from .registry import DEFAULT_TARGET, LEVELS, PRECISIONS, TARGET_SPECS, get_provider_spec, get_target_spec
from .spec import TargetSpec

# In place of the module, in the name of a pass that the Python API has serialized.
IN_MEMORY_MODULE = "in-memory"
CPU_PROVIDER_NAMES = ("cpu", "cpuexecutionprovider")


@dataclass(frozen=True)
class Target:
    """An optimizer, and how to run it.

    `name` is a built-in target, or a user pass as `file.py:name`, `module:name` or `command:...`.
    `atol` and `rtol` replace the rounding envelope with a fixed tolerance.
    `timeout` is the limit in seconds for one program on one side, past which it is a hang.
    `precision` is the 16-bit type to which the target may round float32 and float64 values.
    `custom_op_libraries` are the paths of native libraries that onnxruntime loads on both sides.
    `provider` is the execution provider of both sides, and `provider_library` the path or module of its plugin.
    """

    name: str = DEFAULT_TARGET
    python: str | None = None
    level: str = "all"
    session_config: Mapping[str, str] | Sequence[tuple[str, str]] = ()
    disable: Sequence[str] = ()
    atol: float | None = None
    rtol: float | None = None
    _: KW_ONLY
    file: EmbeddedFile | None = field(default=None, repr=False)
    timeout: float | None = None
    # A pass that has no importable name, as serialized by this process.
    pickled_pass: bytes | None = field(default=None, repr=False)
    precision: str | None = None
    custom_op_libraries: Sequence[LibraryPath] = ()
    provider: str | None = None
    provider_options: Mapping[str, str] | Sequence[tuple[str, str]] = ()
    provider_library: LibraryPath | None = None

    def __post_init__(self) -> None:
        # Tuples make the target hashable.
        object.__setattr__(self, "session_config", tuple(dict(self.session_config).items()))
        object.__setattr__(self, "disable", tuple(self.disable))
        object.__setattr__(self, "custom_op_libraries", resolve_library_paths(self.custom_op_libraries))
        self._normalize_provider()
        if self.precision not in (None, *PRECISIONS):
            raise create_unknown_name_error("precision", str(self.precision), PRECISIONS)
        if is_command(self.name):
            validate_command(self.name)
        elif self.spec.is_user_pass and not (self._module_path and self.label):
            error = create_unknown_name_error("target", self.name, TARGET_SPECS)
            raise UsageError(f"{error} Specify your own pass as file.py:name, module:name or {COMMAND_FORM}.")
        if self._module_path == IN_MEMORY_MODULE and not self.pickled_pass:
            raise UsageError(f"The pass {self.label} had no top-level name. Specify it as file.py:name or module:name.")
        if self.level not in LEVELS:
            raise create_unknown_name_error("level", self.level, LEVELS)
        if self.level != "all" and not self.spec.supports_levels:
            names = ", ".join(name for name, spec in TARGET_SPECS.items() if spec.supports_levels)
            raise UsageError(f"--level applies only to the target {names}.")
        if not all(0 <= (tolerance or 0) < math.inf for tolerance in (self.atol, self.rtol)):
            raise UsageError("--atol and --rtol must be finite and not negative.")
        if self.timeout is not None and not 0 < self.timeout < math.inf:
            raise UsageError(f"timeout must be a positive number of seconds, but is {self.timeout}.")
        if self._module_path.endswith(".py") and not self.file:
            object.__setattr__(self, "file", EmbeddedFile.read(self._module_path))

    def _normalize_provider(self) -> None:
        """Afterwards `provider` is None for the CPU."""
        if not self.provider or self.provider.lower() in CPU_PROVIDER_NAMES:
            object.__setattr__(self, "provider", None)
            if self.provider_options or self.provider_library:
                raise UsageError("--provider-option and --provider-library need a --provider other than the CPU.")
        elif self.spec.is_independent_runtime:
            raise UsageError(f"--provider does not apply to the target {self.name}, which is another runtime.")
        options = tuple((key, str(value)) for key, value in dict(self.provider_options).items())
        object.__setattr__(self, "provider_options", options)
        if self.provider_library:
            object.__setattr__(self, "provider_library", resolve_provider_library(self.provider_library))

    @property
    def _module_path(self) -> str:
        """The file path or module name of a user pass, or "" for a built-in target or a command."""
        return "" if is_command(self.name) else self.name.rpartition(":")[0]

    @property
    def spec(self) -> TargetSpec:
        return get_provider_spec(self.name) if self.provider else get_target_spec(self.name)

    @property
    def label(self) -> str:
        """The name without a file path or module, which is the same on every machine."""
        return get_target_label(self.name)

    @property
    def absolute_name(self) -> str:
        return f"{self.file.path}:{self.label}" if self.file else self.name

    @property
    def has_fixed_tolerance(self) -> bool:
        return self.atol is not None or self.rtol is not None

    @property
    def precision_dtype(self) -> DType | None:
        return {"float16": dtypes.FLOAT16, "bfloat16": dtypes.BFLOAT16}[self.precision] if self.precision else None

    def select_enabled_passes(self, passes: Sequence[str]) -> list[str]:
        return [name for name in passes if name not in self.disable]

    def select_inputs(self, program: Program) -> dict[str, Array]:
        """Return the inputs that both sides receive. Initializer overrides are omitted if the target ignores them."""
        if not self.spec.freezes_initializers:
            return program.inputs
        return {name: value for name, value in program.inputs.items() if name not in program.weights}

    def get_server_settings(self) -> dict[str, Any]:
        """Return the first message to the server process."""
        return {
            "adapter_module": self.spec.adapter_module,
            "calls_module": self.spec.calls_module,
            "module_path": str(get_local_path(self.file)) if self.file else self._module_path,
            "attribute": self.label,
            "name": self.name,
            "pickled_pass": self.pickled_pass,
            "timeout": self.timeout,
            # The server can import any module that this process can, such as one on pytest's path.
            "sys_path": [] if self.python else sys.path,
            "level": self.level,
            "removes_unused_inputs": self.spec.removes_unused_inputs,
            "session_config": dict(self.session_config),
            "precision": self.precision,
            "custom_op_libraries": self.custom_op_libraries,
            "provider": self.provider,
            "provider_options": dict(self.provider_options),
            "provider_library": self.provider_library,
        }


@dataclass(frozen=True)
class TargetInfo:
    """The installed version of a target, as reported by its server process."""

    version: str
    runtime_version: str
    max_opset: int
    passes: Sequence[str]
    python_version: str
    platform: str
    machine: str
    # The native library that contains the optimizer, or else the directory of the Python environment.
    build_path: str = ""
    # onnxruntime's name for `Target.provider`, or "" for the CPU.
    provider: str = ""
    # The operator names that occur in the source of a user pass.
    referenced_operators: Sequence[str] = ()
    # The JSON form of a `PassHints`, or "".
    pass_hints: str = ""
    # Of a pass in Python: the fields of each `CoveragePoint` except its count, and the names of its onnxscript rules.
    coverage_points: Sequence[tuple[str, int, str, bool | None]] = ()
    rules: Sequence[str] = ()
