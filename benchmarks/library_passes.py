"""Passes of public libraries, as targets for pass_coverage.py."""

import onnxscript.rewriter.rules.common as common_rules
from onnx_ir.passes import Sequential, common
from onnxscript.rewriter import RewriteRule, RewriteRuleSet

IR_PASSES = Sequential(
    common.InlinePass(),
    common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
    common.LiftSubgraphInitializersToMainGraphPass(),
    common.DeduplicateInitializersPass(),
    common.CommonSubexpressionEliminationPass(),
    common.IdentityEliminationPass(),
    common.RemoveUnusedNodesPass(),
    common.OutputFixPass(),
    common.NameFixPass(),
)
# gemm_to_matmul_add_rule is the inverse of another rule.
_exports = [getattr(common_rules, name) for name in common_rules.__all__ if name != "gemm_to_matmul_add_rule"]
REWRITE_RULES = [
    *(value for value in _exports if isinstance(value, RewriteRule)),
    *(rule for value in _exports if isinstance(value, RewriteRuleSet) for rule in value.rules),
]
