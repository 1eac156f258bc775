from collections.abc import Sequence
from typing import Any

import onnx.parser
import onnxsim

DISTRIBUTION_NAME = "onnxsim"

# By default each call of simplify repeats this, which takes longer than simplifying a small model.
onnxsim.import_onnx_schemas()


def list_passes() -> list[str]:
    # onnxsim registers its own passes during the first call.
    header = '<ir_version: 8, opset_import: ["": 17]>'
    optimize_model(onnx.parser.parse_model(header + "g (float x) => (float y) { y = Neg(x) }"), [])
    registered_passes = onnxsim.onnxsim_cpp2py_export._list_optimizers()
    return ["constant_folding", *(name for name in registered_passes if name != "nop")]


def optimize_model(model: Any, disabled_passes: Sequence[str]) -> Any:
    return onnxsim.simplify(
        model,
        skipped_optimizers=[name for name in disabled_passes if name != "constant_folding"],
        skip_constant_folding="constant_folding" in disabled_passes,
        certify=False,
        import_custom_schemas=False,
    )[0]
