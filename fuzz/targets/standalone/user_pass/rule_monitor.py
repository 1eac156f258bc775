"""Counts how far each onnxscript rule gets in one call of a pass: partial matches, matches and rewrites."""

from __future__ import annotations

from typing import Any

from .ir_passes import find_loaded_class

MAX_REASON_LENGTH = 160


class RuleMonitor:
    """It is given to each rule as its tracer, so `log` has the signature of onnxscript's `MatchingTracer.log`."""

    def __init__(self, rule_names: dict[int, str]) -> None:
        """`rule_names` is keyed by the id of a rule's replacement pattern, which its commuted copies share."""
        self.rule_names = rule_names
        # By rule name, the fields of a `records.pass_coverage.RuleCounts`.
        self.counts: dict[str, dict[str, Any]] = {}
        if rule_names:
            self._install_hook(find_loaded_class("onnxscript.rewriter", "RewriteRule"))

    def begin_call(self) -> None:
        self.counts = {}

    def log(self, rule: Any, container: Any, node: Any, match: Any, status: Any) -> None:
        reason = " ".join(str(match.reason or "no reason was given").split())[:MAX_REASON_LENGTH]
        if status.name == "NO_MATCH":
            if match.nodes and len(match.nodes) > (counts := self._get_counts(rule))["partial_node_count"]:
                counts.update(partial_node_count=len(match.nodes), partial_reason=reason)
            return
        counts = self._get_counts(rule)
        # A failed replacement has already been logged as a success.
        counts["matches"] += status.name != "REPLACEMENT_FAILED"
        if status.name != "SUCCESS":
            counts["declined"][reason] = counts["declined"].get(reason, 0) + 1

    def _get_counts(self, rule: Any) -> dict[str, Any]:
        initial_counts = {"matches": 0, "rewrites": 0, "declined": {}, "partial_node_count": 0}
        return self.counts.setdefault(self.rule_names[id(rule._replacement_pattern)], initial_counts)

    def _install_hook(self, rule_class: Any) -> None:
        """The class is patched, because a function may copy or commute its rules on each call."""
        try_rewrite = rule_class.try_rewrite

        def try_monitored_rewrite(rule: Any, *arguments: Any, **keywords: Any) -> Any:
            if id(rule._replacement_pattern) not in self.rule_names or keywords.get("tracer"):
                return try_rewrite(rule, *arguments, **keywords)
            replacement = try_rewrite(rule, *arguments, **{**keywords, "tracer": self})
            if replacement is not None:
                self._get_counts(rule)["rewrites"] += 1
            return replacement

        rule_class.try_rewrite = try_monitored_rewrite
