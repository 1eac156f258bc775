"""Converts the pattern of an onnxscript rule to the JSON form of a `records.pass_hints.Pattern`."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Sequence
from typing import Any


def describe_patterns(rules: Sequence[Any]) -> list[dict[str, Any]]:
    patterns = []
    for rule in rules:
        # The classes of a pattern are private, and JSON lacks some values. The campaign then only loses this hint.
        with contextlib.suppress(AttributeError, TypeError, ValueError):
            pattern = _PatternEncoder(rule._target_pattern).encode_pattern()
            patterns.append(json.loads(json.dumps(pattern, allow_nan=False)))
    return patterns


class _PatternEncoder:
    def __init__(self, pattern: Any) -> None:
        self._pattern, self._nodes = pattern, list(pattern)

    def encode_pattern(self) -> dict[str, Any]:
        outputs = [self._encode_value(output) for output in self._pattern.outputs]
        return {"nodes": [self._encode_node(node) for node in self._nodes], "outputs": outputs}

    def _encode_node(self, node: Any) -> dict[str, Any]:
        constants = {name: vars(attribute).get("_value") for name, attribute in node.attributes.items()}
        return {
            "operator": node.op_type,
            "domain": str(node.domain),
            "inputs": [self._encode_value(value) for value in node.inputs],
            "attributes": {name: value for name, value in constants.items() if value is not None},
            "attribute_variables": [name for name, value in constants.items() if value is None],
            "output_count": len(node.outputs),
            "allows_other_inputs": bool(node.allow_other_inputs),
            "allows_other_attributes": bool(node.allow_other_attributes),
        }

    def _encode_value(self, value: Any) -> dict[str, Any] | None:
        if value is None:
            return None
        fields = vars(value)
        if value.producer() is not None:
            return {"node_index": self._nodes.index(value.producer()), "output_index": value.output_index}
        if "_value" in fields:
            return {"constant": value.value}
        alternatives = fields.get("_values") or [entry for _, entry in fields.get("_op_to_pattern", {}).values()]
        if alternatives:
            return {"alternatives": [self._encode_value(entry) for entry in alternatives]}
        return {"variable": value.name or "", "is_optional": bool(value.can_match_none)}
