import sys
from collections.abc import Sequence
from typing import Any

import onnxscript.optimizer
import onnxscript.rewriter

DISTRIBUTION_NAME = "onnxscript"
MONITORED_MODULES = ("onnxscript.optimizer.", "onnxscript.rewriter.rules.")

# An unnamed rule takes the name of its module-level variable. Its commuted copies share its replacement pattern.
VARIABLE_NAMES = {
    id(rule._replacement_pattern): variable
    for module_name, module in sorted(sys.modules.items())
    if module_name.startswith("onnxscript.rewriter.rules.")
    for variable, rule in vars(module).items()
    if isinstance(rule, onnxscript.rewriter.RewriteRule)
}
NAMED_RULES = [
    (rule.name or VARIABLE_NAMES.get(id(rule._replacement_pattern), "unnamed_rule"), rule)
    for rule in onnxscript.rewriter._DEFAULT_REWRITE_RULES
]


def list_passes() -> list[str]:
    return ["FoldConstantsPass", *dict.fromkeys(name for name, _ in NAMED_RULES)]


def optimize_model(model: Any, disabled_passes: Sequence[str]) -> Any:
    # The optimizer cannot disable rules, but reads this tuple on each call. The tuple must not be empty.
    rules = tuple(rule for name, rule in NAMED_RULES if name not in disabled_passes)
    placeholder_rule = onnxscript.rewriter.RewriteRule(lambda op, x: op.NoSuchOperator(x), lambda op, x: x)
    onnxscript.rewriter._DEFAULT_REWRITE_RULES = rules or (placeholder_rule,)
    if "FoldConstantsPass" not in disabled_passes:
        return onnxscript.optimizer.optimize(model)
    ir_model = onnxscript.ir.serde.deserialize_model(model)
    onnxscript.optimizer.optimize_ir(ir_model, should_fold=lambda node: False)
    return onnxscript.ir.serde.serialize_model(ir_model)


def list_hooks() -> list[tuple[str, Any, str]]:
    """Return, for each rule, the method whose result is true when the rule fires."""
    return [(name, rule, "try_rewrite") for name, rule in NAMED_RULES]
