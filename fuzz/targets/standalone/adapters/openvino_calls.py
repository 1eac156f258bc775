import io
import sys
from typing import Any

# Importing openvino sends a telemetry event unless the import of this package fails.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino  # noqa: E402

# On some CPUs the default precision is bfloat16, and with VNNI the default group size quantizes activations.
COMPILE_CONFIG = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0", "INFERENCE_NUM_THREADS": 1}


def compile_model(core: Any, model: bytes | str) -> Any:
    return core.compile_model(
        core.read_model(io.BytesIO(model) if isinstance(model, bytes) else model), "CPU", COMPILE_CONFIG
    )


def run_inference(compiled_model: Any, inputs: dict[str, Any]) -> list[Any]:
    # OpenVINO silently uses zeros for a missing input, so every port must be matched by name.
    feeds = {}
    for index, port in enumerate(compiled_model.inputs):
        names = port.get_names() & inputs.keys()
        if not names:
            # Stored findings match on this message.
            raise KeyError(f"input {index} has lost its name, and is now called {sorted(port.get_names())}")
        value = inputs[names.pop()]
        feeds[index] = value.astype(str) if value.dtype.kind == "O" else value.copy()
    results = compiled_model(feeds)
    return [results[port] for port in compiled_model.outputs]


def create_core() -> Any:
    return openvino.Core()
