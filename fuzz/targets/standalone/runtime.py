"""onnxruntime's sessions, which run the unfused side for every target."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from onnxruntime.capi._pybind_state import InferenceSession as NativeSession

from .protocol import LOAD_ERROR, RUN_ERROR, ExecutionError, Job, Reply, SettingError, convert_errors
from .provider import CPU_PROVIDER, register_provider_library, resolve_provider_name
from .sequence_feed import group_sequence_items
from .session_cache import SessionCache

LOG_SEVERITY_FATAL = 4
# The first of these that loads is the maximum supported opset.
CANDIDATE_OPSETS = range(40, 12, -1)
# Older releases lack the last three.
SESSION_METADATA_NAMES = (
    *("inputs_meta", "outputs_meta", "overridable_initializers", "model_meta"),
    *("input_meminfos", "output_meminfos", "input_epdevices"),
)


class Runtime:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        # Empty until `start_provider`, and for the CPU.
        self._provider = ""
        self.session_cache = SessionCache()
        self._metadata_names = [name for name in SESSION_METADATA_NAMES if hasattr(NativeSession, name)]
        self._unfused_options = self.create_options("ORT_DISABLE_ALL")
        # Up to onnxruntime 1.30, ORT_DISABLE_TELEMETRY has no effect on Windows.
        ort.disable_telemetry_events()
        ort.set_default_logger_severity(LOG_SEVERITY_FATAL)
        # Computed before forking, because the first session fills a kernel registry that each child then inherits.
        self._max_opset = next(filter(self._supports_opset, CANDIDATE_OPSETS), 0)

    def start_provider(self) -> None:
        """Call this after forking, because the threads and the device handles of a driver do not survive a fork."""
        name, library = self._settings["provider"], self._settings["provider_library"]
        if not name:
            return
        if not hasattr(NativeSession, "get_provider_graph_assignment_info"):
            raise SettingError(
                f"--provider needs onnxruntime 1.24 or later: {ort.__version__} cannot say which nodes a provider runs."
            )
        if library:
            with _explain_errors(f"Cannot load --provider-library {library}"):
                register_provider_library(library)
        with _explain_errors(f"Cannot use --provider {name}"):
            self._provider = resolve_provider_name(name)
            # A provider releases its device and its compiled kernels with its last session.
            self._retained_session = self.create_session(encode_probe_model(13))

    def create_options(self, level: str) -> Any:
        options = ort.SessionOptions()
        options.graph_optimization_level = getattr(ort.GraphOptimizationLevel, level)
        # Starting a thread pool costs more than running a small program, and changes the summation order.
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = LOG_SEVERITY_FATAL
        if self._settings["provider"]:
            options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        for key, value in self._settings["session_config"].items():
            options.add_session_config_entry(key, value)
        for path in self._settings["custom_op_libraries"]:
            with _explain_errors(f"Cannot load --custom-op-library {path}"):
                options.register_custom_ops_library(path)
        return options

    def create_session(
        self, model: bytes | str, options: Any = None, disabled_passes: Sequence[str] = (), *, use_cpu: bool = False
    ) -> Any:
        """Load a serialized model or a model file. Without `options`, optimization is disabled."""
        providers = {self._provider: self._settings["provider_options"]} if self._provider and not use_cpu else {}
        providers[CPU_PROVIDER] = {}
        # The ort.InferenceSession wrapper would add a fifth to the cost of a small program, and retry on the CPU.
        with _hide_directory(model), convert_errors(LOAD_ERROR):
            session = NativeSession(options or self._unfused_options, model, isinstance(model, str), False)
            session.initialize_session(list(providers), list(providers.values()), set(disabled_passes))
            # onnxruntime only logs a warning for a provider whose libraries or device are missing.
            if len(providers) > 1 and self._provider not in session.get_providers():
                raise RuntimeError(f"onnxruntime could not create {self._provider}, and would run on the CPU")
            # The wrapper reads these when it loads a model, and each raises an error for some invalid graphs.
            for name in self._metadata_names:
                getattr(session, name)
            return session

    def get_unfused_session(self, job: Job) -> Any:
        def load_session(job: Job, reply: Reply) -> Any:
            return self.create_session(job["model"], use_cpu=job.get("use_cpu", False))

        return self.session_cache.get_session(job, {}, load_session)

    def run_session(self, session: Any, inputs: dict[str, Any], *, requires_all_inputs: bool = True) -> dict[str, Any]:
        """Return the outputs as tensors, labelled by index: "0", or "0.2" for an item of a sequence."""
        with convert_errors(RUN_ERROR):
            inputs = create_feed(session, inputs)
            # The wrapper requires each input, but the native session only those that a node reads.
            missing_names = list_missing_inputs(session, inputs) if requires_all_inputs else []
            if missing_names:
                raise ValueError(f"Required inputs ({missing_names}) are missing from input feed ({list(inputs)}).")
            outputs: dict[str, Any] = {}
            for index, value in enumerate(session.run([output.name for output in session.outputs_meta], inputs, None)):
                _flatten_output(str(index), value, outputs)
            return outputs

    def run_job(self, session: Any, inputs: dict[str, Any], job: Job, reply: Reply) -> None:
        """Run `session` as often as `job` requests, and store the outputs in `reply`."""
        if self._provider:
            reply["node_counts"] = count_assigned_nodes(session)
        reply["outputs"] = self.run_session(session, inputs)
        if job["run_count"] > 1:
            reply["later_outputs"] = [self.run_session(session, inputs) for _ in range(job["run_count"] - 1)]

    def describe_runtime(self) -> Reply:
        return {"runtime_version": ort.__version__, "max_opset": self._max_opset, "provider": self._provider}

    def _supports_opset(self, opset: int) -> bool:
        with contextlib.suppress(ExecutionError):
            return bool(self.create_session(encode_probe_model(opset)))
        return False


@contextlib.contextmanager
def _explain_errors(prefix: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise SettingError(f"{prefix}: {error}") from None


def count_assigned_nodes(session: Any) -> dict[str, int]:
    """Return the number of nodes by provider, as of the partitioning that follows the basic optimizations."""
    counts: Counter[str] = Counter()
    for subgraph in session.get_provider_graph_assignment_info():
        counts[subgraph.ep_name] += len(subgraph.get_nodes())
    return dict(counts)


def measure_directory_size(directory: str) -> int:
    return sum(path.stat().st_size for path in Path(directory).iterdir())


def encode_probe_model(opset: int) -> bytes:
    """Return a model with one Neg node. The protobuf is encoded here because onnx may not be installed."""

    def encode_field(number: int, content: bytes) -> bytes:
        return bytes([number << 3 | 2, len(content)]) + content

    float_scalar_type = encode_field(2, encode_field(1, b"\x08\x01" + encode_field(2, b"")))
    node = encode_field(1, encode_field(1, b"x") + encode_field(2, b"y") + encode_field(4, b"Neg"))
    graph_input = encode_field(11, encode_field(1, b"x") + float_scalar_type)
    graph_output = encode_field(12, encode_field(1, b"y") + float_scalar_type)
    ir_version, opset_import = b"\x08\x08", encode_field(8, bytes([0x10, opset]))
    return ir_version + encode_field(7, node + graph_input + graph_output) + opset_import


@contextlib.contextmanager
def _hide_directory(model: bytes | str) -> Iterator[None]:
    """Remove the directory of a model file from an error message, because a temporary one differs in each run."""
    try:
        yield
    except ExecutionError as error:
        if isinstance(model, str):
            error.message = error.message.replace(model, Path(model).name)
        raise


def create_feed(session: Any, inputs: dict[str, Any]) -> dict[str, Any]:
    return group_sequence_items(inputs, (meta.name for meta in session.inputs_meta))


def list_missing_inputs(session: Any, inputs: dict[str, Any]) -> list[str]:
    return [meta.name for meta in session.inputs_meta if meta.name not in inputs and "optional" not in meta.type]


def _flatten_output(label: str, value: Any, outputs: dict[str, Any]) -> None:
    """Add the tensors of a tensor, optional, sequence or map to `outputs`."""
    if isinstance(value, dict):
        value = [np.array(list(value)), np.array(list(value.values()), np.float32)]
    if value is None:
        outputs[f"{label}.none"] = np.zeros(0, bool)
    elif isinstance(value, list):
        outputs[f"{label}.length"] = np.array(len(value))
        for index, item in enumerate(value):
            _flatten_output(f"{label}.{index}", item, outputs)
    else:
        outputs[label] = np.asarray(value)
