"""The adapter for onnxruntime's graph optimizer."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import onnxruntime as ort
from onnxruntime.capi import onnxruntime_pybind11_state

from ..protocol import ExecutionError, Job, Reply
from ..runtime import (
    LOG_SEVERITY_FATAL,
    Runtime,
    create_feed,
    encode_probe_model,
    list_missing_inputs,
    measure_directory_size,
)

LOG_SEVERITY_INFO = 1
# Constant folding can turn a small model into hundreds of megabytes, which each reload would send to the client.
MAX_UNREQUESTED_MODEL_BYTES = 8 << 20
TRANSFORMER_LOG_PATTERN = re.compile(r"GraphTransformer (\S+) modified: \d")
BASIC_CONTAINER, EXTENDED_CONTAINER = "Level1_RuleBasedTransformer", "Level2_RuleBasedTransformer"

# The log names only the transformer that contains a rewrite rule. To identify the rule, the model is loaded again
# with one rule enabled at a time, for each rule whose operators it contains. "A B|C" means A, and either B or C.
REWRITE_RULES = {
    BASIC_CONTAINER: {
        "EliminateIdentity": "Identity",
        "EliminateSlice": "Slice",
        "UnsqueezeElimination": "Unsqueeze",
        "EliminateDropout": "Dropout",
        "ExpandElimination": "Expand",
        "CastElimination": "Cast",
        "CastChainElimination": "Cast",
        "PreShapeNodeElimination": "Cast Shape",
        "NoopElimination": "Add|Sub|Mul|Div",
        "DivMulFusion": "Div Mul",
        "FuseReluClip": "Relu Clip",
        "GemmSumFusion": "Gemm Sum",
        "GemmTransposeFusion": "Gemm Transpose",
        "NotWhereFusion": "Not Where",
        "ConvAddFusion": "Conv Add",
        "ConvMulFusion": "Conv Mul",
        "ConvBNFusion": "Conv BatchNormalization",
        "Pad_Fusion": "Pad Conv|MaxPool|AveragePool",
        "MatMul_BatchNormalization_Fusion": "MatMul BatchNormalization",
        "LabelEncoderFusion": "LabelEncoder",
    },
    EXTENDED_CONTAINER: {"ClipQuantRewrite": "Clip QuantizeLinear", "ReluQuantRewrite": "Relu QuantizeLinear"},
}
# The session configuration key that enables each rule that is off by default.
OPT_IN_RULES = {"CastChainElimination": "optimization.enable_cast_chain_elimination"}
# These transformers also run on the unfused side, or rewrite nothing without a further setting.
EXCLUDED_TRANSFORMERS = {
    *("EnsureUniqueDQForNodeUnit", "CastFloat16Transformer", "RemoveDuplicateCastTransformer"),
    *("InsertCastTransformer", "MemcpyTransformer", "FreeDimensionOverrideTransformer", "RocmBlasAltImpl"),
    "GqaValueLayoutTransformer",
}
# These fuse into an operator that has no CPU kernel, so they are passes only on another provider.
NON_CPU_TRANSFORMERS = {
    *("SwiGluFusion", "BiasSoftmaxFusion", "BiasDropoutFusion"),
    *("MatMulActivationFusion", "GroupQueryAttentionFusion", "GroupQueryAttentionPreNormFusion"),
}


class TransformerLog:
    """Captures the log lines in which transformers state whether they modified the graph."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._stderr_file = None
        if hasattr(ort, "set_default_logger_callback"):
            append_line = self._lines.append
            ort.set_default_logger_callback(
                lambda severity, category, logger_id, location, line: append_line(line), LOG_SEVERITY_FATAL
            )
        else:
            self._stderr_file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (open until the process exits)
            os.dup2(self._stderr_file.fileno(), 2)

    def drain_text(self) -> str:
        """Return the text logged since the last call."""
        if self._stderr_file:
            self._stderr_file.seek(0)
            self._lines.append(self._stderr_file.read().decode(errors="ignore").replace("\0", ""))
            self._stderr_file.seek(0)
            self._stderr_file.truncate()
        text = "\n".join(self._lines)
        self._lines.clear()
        return text

    def drain_fired_transformers(self) -> list[str]:
        # Each fragment ends in the name of a transformer.
        fragments = self.drain_text().split(" modified: 1")[:-1]
        return list(dict.fromkeys(fragment[fragment.rfind(" ") + 1 :] for fragment in fragments))


class OnnxRuntimeAdapter:
    def __init__(self, runtime: Runtime, settings: dict[str, Any]) -> None:
        self._runtime, self._log = runtime, TransformerLog()
        self._excluded_transformers = EXCLUDED_TRANSFORMERS | (set() if settings["provider"] else NON_CPU_TRANSFORMERS)
        self._level = f"ORT_ENABLE_{settings['level'].upper()}"
        if not hasattr(ort.GraphOptimizationLevel, self._level):
            raise ValueError(f"onnxruntime {ort.__version__} has no level {settings['level']}")
        self._logging_options = self._create_logging_options(self._level)
        self._silent_options = runtime.create_options(self._level)
        self._container_options = {
            BASIC_CONTAINER: self._create_logging_options("ORT_ENABLE_BASIC"),
            EXTENDED_CONTAINER: self._create_logging_options("ORT_ENABLE_EXTENDED"),
        }
        inactive_rules = {rule for rule, key in OPT_IN_RULES.items() if settings["session_config"].get(key) != "1"}
        self._rules = {
            container: {
                rule: _encode_operator_groups(operators)
                for rule, operators in rules.items()
                if rule not in inactive_rules
            }
            for container, rules in REWRITE_RULES.items()
        }

    def describe_target(self) -> Reply:
        self._log.drain_text()
        self._runtime.create_session(encode_probe_model(13), self._logging_options)
        logged_names = TRANSFORMER_LOG_PATTERN.findall(self._log.drain_text())
        transformers = [name for name in logged_names if name not in self._excluded_transformers]
        if EXTENDED_CONTAINER not in transformers and self._level != "ORT_ENABLE_BASIC":
            # Older releases register all rewrite rules in the basic container.
            self._rules[BASIC_CONTAINER].update(self._rules[EXTENDED_CONTAINER])
        passes = [name for transformer in transformers for name in self._rules.get(transformer, [transformer])]
        build_path = onnxruntime_pybind11_state.__file__
        return {"version": ort.__version__, "passes": list(dict.fromkeys(passes)), "build_path": build_path}

    def run_fused(self, job: Job, reply: Reply) -> None:
        if job["reload_saved_model"]:
            self._run_saved_model(job, reply)
            return
        session = self._runtime.session_cache.get_session(job, reply, self._create_traced_session)
        reply["output_names"] = [output.name for output in session.outputs_meta]
        self._runtime.run_job(session, job["inputs"], job, reply)

    def _create_traced_session(self, job: Job, reply: Reply) -> Any:
        self._log.drain_text()
        try:
            return self._create_session(job, reply)
        finally:
            fired_names = self._log.drain_fired_transformers()
            transformers = [name for name in fired_names if name not in self._excluded_transformers]
            reply["fired_passes"] = [name for name in transformers if name not in REWRITE_RULES]
            reply["model_changed"] = bool(transformers)
            for container in REWRITE_RULES:
                if container in transformers and job["traced_passes"]:
                    reply["fired_passes"] += self._find_fired_rules(container, job)

    def _run_saved_model(self, job: Job, reply: Reply) -> None:
        session = self._runtime.session_cache.get_session(job, reply, self._load_saved_model)
        reply["output_names"] = [output.name for output in session.outputs_meta]
        reply["missing_inputs"] = list_missing_inputs(session, create_feed(session, job["inputs"]))
        reply["outputs"] = self._runtime.run_session(session, job["inputs"], requires_all_inputs=False)

    def _load_saved_model(self, job: Job, reply: Reply) -> Any:
        directory = tempfile.mkdtemp()
        try:
            return self._runtime.create_session(self._create_saving_session(job, directory, reply)[1])
        finally:
            # Windows cannot remove a file that the session has mapped.
            shutil.rmtree(directory, ignore_errors=True)

    def _create_session(self, job: Job, reply: Reply) -> Any:
        if job["return_optimized_model"]:
            # A failure to save the model is not a failure of this job.
            with contextlib.suppress(ExecutionError, OSError), tempfile.TemporaryDirectory() as directory:
                return self._create_saving_session(job, directory, reply)[0]
        return self._runtime.create_session(job["model"], self._select_options(job), job["disabled_passes"])

    def _create_saving_session(self, job: Job, directory: str, reply: Reply) -> tuple[Any, str]:
        """Return an optimized session, and the path in `directory` of the model that it saved."""
        options, path = self._create_job_options(job), os.path.join(directory, "optimized.onnx")
        options.optimized_model_filepath = path
        if isinstance(job["model"], str):
            # The saved model could otherwise exceed 2 GB, or refer to data files in the original's directory.
            options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights.bin")
        try:
            return self._runtime.create_session(job["model"], options, job["disabled_passes"]), path
        finally:
            # The file is also written by a session that fails later in its initialization.
            if os.path.exists(path):
                reply["optimized_model_size"] = measure_directory_size(directory)
                if job["return_optimized_model"] or os.path.getsize(path) <= MAX_UNREQUESTED_MODEL_BYTES:
                    reply["optimized_model"] = Path(path).read_bytes()

    def _create_logging_options(self, level: str) -> Any:
        options = self._runtime.create_options(level)
        options.log_severity_level = LOG_SEVERITY_INFO
        return options

    def _select_options(self, job: Job) -> Any:
        if job["extra_session_config"] is None and not job["use_memory_arena"]:
            return self._silent_options if job["traced_passes"] is None else self._logging_options
        return self._create_job_options(job)

    def _create_job_options(self, job: Job) -> Any:
        create_options = self._runtime.create_options if job["traced_passes"] is None else self._create_logging_options
        options = create_options(self._level)
        options.enable_cpu_mem_arena = job["use_memory_arena"]
        for key, value in (job["extra_session_config"] or {}).items():
            options.add_session_config_entry(key, value)
        return options

    def _find_fired_rules(self, container: str, job: Job) -> list[str]:
        model, fired_rules = job["model"], []
        content = model if isinstance(model, bytes) else Path(model).read_bytes()
        for rule, operator_groups in self._rules[container].items():
            if rule not in job["traced_passes"]:
                continue
            if not all(any(operator in content for operator in group) for group in operator_groups):
                continue
            # GemmTransposeFusion is registered in both containers.
            other_rules = [name for name in (*self._rules[container], "GemmTransposeFusion") if name != rule]
            disabled_passes = [*job["disabled_passes"], *other_rules]
            with contextlib.suppress(ExecutionError):
                self._runtime.create_session(model, self._container_options[container], disabled_passes)
            if container in self._log.drain_fired_transformers():
                fired_rules.append(rule)
        return fired_rules


def _encode_operator_groups(operators: str) -> list[list[bytes]]:
    """Return the serialized `op_type` field of each operator, so that a model can be searched without parsing it."""
    return [
        [b'"' + bytes([len(operator)]) + operator.encode() for operator in group.split("|")]
        for group in operators.split()
    ]


create_adapter = OnnxRuntimeAdapter
