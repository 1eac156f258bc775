"""Which recorded settings `replay` may apply by itself, and the command that supplies the others."""

import os
import shlex
import subprocess
from pathlib import Path

from ..records.finding import Finding
from ..targets.registry import get_target_spec

# The session entries that only select rewrites, kernels or validation. Other entries make onnxruntime read or write
# files, and each release adds some, so an entry that is not listed is applied only if the user gives it.
REPLAYABLE_SESSION_KEYS = frozenset(
    {
        "mlas.disable_kleidiai",
        "mlas.enable_gemm_fastmath_arm64_bfloat16",
        "mlas.qnbit.force_fp32",
        "mlas.use_lut_gemm",
        "optimization.constant_folding_max_output_size_in_bytes",
        "optimization.disable_specified_optimizers",
        "optimization.enable_cast_chain_elimination",
        "optimization.enable_gelu_approximation",
        "session.allow_released_opsets_only",
        "session.disable_aot_function_inlining",
        "session.disable_double_qdq_remover",
        "session.disable_prepacking",
        "session.disable_qdq_constant_folding",
        "session.disable_quant_qdq",
        "session.enable_dq_matmulnbits_fusion",
        "session.enable_quant_qdq_cleanup",
        "session.graph_optimizations_loop_level",
        "session.qdq_matmulnbits_accuracy_level",
        "session.qdq_matmulnbits_block_size",
        "session.qdqisint8allowed",
        "session.set_denormal_as_zero",
        "session.strict_shape_type_inference",
        "session.use_device_allocator_for_initializers",
        "session.x64quantprecision",
    }
)


def list_unreplayable_session_keys(finding: Finding) -> list[str]:
    return [key for key in finding.session_config if key not in REPLAYABLE_SESSION_KEYS]


def format_replay_command(finding: Finding, campaign_directory: Path) -> str:
    arguments = ["fusefuzz", "replay", str(campaign_directory / "findings" / finding.id)]
    # A command that is relative to the working directory also works in another checkout.
    prefix = "" if campaign_directory.is_absolute() else f"{Path.cwd()}{os.sep}"
    if get_target_spec(finding.target).is_user_pass:
        arguments += ["--target", finding.target.removeprefix(prefix)]
    for path in finding.custom_op_libraries:
        arguments += ["--custom-op-library", path.removeprefix(prefix)]
    if finding.provider:
        arguments += ["--provider", finding.provider]
    if finding.provider_library:
        arguments += ["--provider-library", finding.provider_library.removeprefix(prefix)]
    for key, value in finding.provider_options.items():
        arguments += ["--provider-option", f"{key}={value}"]
    if finding.python:
        arguments += ["--python", finding.python]
    if list_unreplayable_session_keys(finding):
        for key, value in finding.session_config.items():
            arguments += ["--session-config", f"{key}={value}"]
    return subprocess.list2cmdline(arguments) if os.name == "nt" else shlex.join(arguments)
