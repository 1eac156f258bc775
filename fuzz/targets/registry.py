"""The built-in targets. A new target is one entry here and one module in standalone/adapters."""

from dataclasses import replace
from functools import cache

from ..records.target_name import is_command
from .spec import PassTracing, Saturation, TargetSpec

DEFAULT_TARGET = "onnxruntime"
LEVELS = ("basic", "extended", "layout", "all")
PRECISIONS = ("float16", "bfloat16")

TARGET_SPECS = {
    "onnxruntime": TargetSpec(
        description="onnxruntime's graph optimizer, on the CPU or on --provider",
        adapter_module="adapters.onnxruntime_adapter",
        required_module="onnxruntime",
        is_runtime=True,
        is_baseline_runtime=True,
        supports_levels=True,
        supports_merged_models=True,
        has_dedicated_families=True,
        is_slow=False,
        pass_tracing=PassTracing.LOG,
        # The opset, or the passes that run in between, decide which registration rewrites a pattern.
        pass_suffix_pattern=r"(L\d|_CPUExecutionProvider)$",
        trusts_shape_inference=False,
        saturation=Saturation.WITHOUT_VNNI,
        lossy_passes=frozenset(
            {
                "DoubleQDQPairsRemover",
                "WeightBiasQuantization",
                "QDQSelectorActionTransformer",
                "DQMatMulNBitsFusion",
                "GeluApproximation",
            }
        ),
    ),
    "onnxoptimizer": TargetSpec(
        description="the default passes of onnxoptimizer",
        calls_module="adapters.onnxoptimizer_adapter",
        required_module="onnxoptimizer",
        extra="onnxoptimizer",
    ),
    "onnxsim": TargetSpec(
        description="onnxsim.simplify",
        calls_module="adapters.onnxsim_adapter",
        required_module="onnxsim",
        extra="onnxsim",
        freezes_initializers=True,
    ),
    "onnxslim": TargetSpec(
        description="onnxslim.slim",
        calls_module="adapters.onnxslim_adapter",
        required_module="onnxslim",
        extra="onnxslim",
        removes_unused_inputs=True,
        freezes_initializers=True,
    ),
    "onnxscript": TargetSpec(
        description="onnxscript's optimizer and default rewrite rules",
        calls_module="adapters.onnxscript_adapter",
        required_module="onnxscript",
        extra="onnxscript",
    ),
    "ort-transformers": TargetSpec(
        description="onnxruntime.transformers' BERT optimizer",
        calls_module="adapters.ort_transformers_adapter",
        required_module="sympy",
        extra="ort-transformers",
        removes_unused_inputs=True,
        # It writes onnxruntime's own operators, also into the default domain.
        produces_standard_models=False,
        freezes_initializers=True,
    ),
    "openvino": TargetSpec(
        description="OpenVINO's CPU plugin at float32, against unoptimized onnxruntime",
        adapter_module="adapters.openvino_adapter",
        calls_module="adapters.openvino_calls",
        required_module="openvino",
        extra="openvino",
        is_runtime=True,
        pass_tracing=PassTracing.NONE,
        freezes_initializers=True,
        narrows_types=True,
        saturation=Saturation.ALWAYS,
        lossy_passes=frozenset({"OpenVINOKernels"}),
        precision_note="at float32",
        report_note="OpenVINO ran at float32, against unoptimized onnxruntime.",
        issue_introduction=(
            "OpenVINO's CPU plugin, at float32, differs from unoptimized onnxruntime on this model. "
            "OpenVINO cannot disable individual passes, so no pass could be blamed: "
            "the cause may be a fusion, the importer or a kernel."
        ),
    ),
}
USER_PASS_SPEC = TargetSpec(
    description="your function, onnx_ir pass or onnxscript rule, or a list or dict of them; also module:name",
    adapter_module="user_pass.adapter",
    calls_module="user_pass.pipeline",
    is_user_pass=True,
    supports_probes=True,
    is_slow=False,
    # Enough to import a deep-learning framework, or to compile a kernel.
    initialization_seconds=30.0,
    pass_tracing=PassTracing.DIRECT,
)
# The target that the findings of `compare` record. It runs no optimizer, so --target cannot select it.
OPTIMIZED_FILE_TARGET = "optimized-file"
OPTIMIZED_FILE_SPEC = TargetSpec(
    description="a model file that is already optimized",
    calls_module="adapters.optimized_file_calls",
    pass_tracing=PassTracing.NONE,
    issue_introduction="`optimized.onnx` differs from `model.onnx`. Both run on onnxruntime without optimization.",
)
COMMAND_SPEC = replace(
    USER_PASS_SPEC,
    description="your program, which reads {input} and writes {output}",
    adapter_module="user_pass.command_adapter",
    calls_module="user_pass.command",
    supports_probes=False,
    starts_process=True,
    # Only for a cold disk cache, because every call starts a new process.
    initialization_seconds=2.0,
)


def get_target_spec(name: str) -> TargetSpec:
    """Return the spec of a built-in target. Any other name is that of a user pass."""
    if name == OPTIMIZED_FILE_TARGET:
        return OPTIMIZED_FILE_SPEC
    return TARGET_SPECS.get(name, COMMAND_SPEC if is_command(name) else USER_PASS_SPEC)


@cache
def get_provider_spec(name: str) -> TargetSpec:
    """Return the spec of a target on a provider other than the CPU, where compiling kernels is most of the cost."""
    return replace(get_target_spec(name), supports_merged_models=False, is_slow=True)
