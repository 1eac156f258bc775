"""Converts a user pass of any style to a sequence of functions from a ModelProto to a ModelProto."""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnx

from .functions import create_form_error, get_pass_name, takes_ir_model, validate_function
from .ir_passes import (
    apply_ir_pass,
    apply_rule_set,
    call_in_expected_form,
    find_loaded_class,
    is_ir_pass,
    is_rule,
    is_rule_set,
    trace_ir_pass,
    trace_rule_set,
)
from .pass_trace import PassTrace


class Pipeline:
    def __init__(self, name: str, value: Any, has_changed: Callable[[Any, Any], bool] = operator.ne) -> None:
        """`value` is the attribute `name` of the user's module. Raise TypeError if it is not a pass."""
        self.trace = PassTrace(has_changed)
        self._name = name
        # The names of the passes in each stage, and the function that applies them.
        self._stages: list[tuple[list[str], Callable[[onnx.ModelProto], Any]]] = []
        # A rule and an onnx_ir pass have names of their own.
        self._add_value("" if is_rule(value) or is_rule_set(value) or is_ir_pass(value) else name, value)

    def list_passes(self) -> list[str]:
        return self.trace.names

    def optimize_model(self, model: onnx.ModelProto, disabled_passes: Sequence[str]) -> onnx.ModelProto:
        self.trace.disabled_names, self.trace.fired_names = disabled_passes, []
        for names, apply_stage in self._stages:
            if not set(names).issubset(disabled_passes):
                model = apply_stage(model)
        return model

    def _add_value(self, name: str, value: Any) -> None:
        """`name` is "" for a value that is to be named after itself."""
        if isinstance(value, (Mapping, list, tuple)) and not value:
            raise create_form_error(name or self._name, "it is empty")
        if isinstance(value, Mapping):
            for key, entry in value.items():
                self._add_value(str(key), entry)
        elif isinstance(value, (list, tuple)) and all(map(is_rule, value)):
            # One rule set, as in onnxscript.rewriter.rewrite.
            self._add_value("", find_loaded_class("onnxscript.rewriter", "RewriteRuleSet")(value))
        elif isinstance(value, (list, tuple)):
            for entry in value:
                self._add_value("", entry)
        else:
            name_count = len(self.trace.names)
            apply_stage = self._create_stage(name, instantiate_pass_class(value))
            self._stages.append((self.trace.names[name_count:], apply_stage))

    def _create_stage(self, name: str, value: Any) -> Callable[[onnx.ModelProto], Any]:
        if is_rule(value):
            value = find_loaded_class("onnxscript.rewriter", "RewriteRuleSet")([value])
        if is_rule_set(value):
            return functools.partial(apply_rule_set, trace_rule_set(value, name, self.trace))
        if not is_ir_pass(value):
            validate_function(name or f"an element of {self._name}", value)
        if is_ir_pass(value) or takes_ir_model(value):
            return functools.partial(apply_ir_pass, trace_ir_pass(value, name, self.trace))
        return functools.partial(self._apply_function, self.trace.register_name(name or get_pass_name(value)), value)

    def _apply_function(self, name: str, function: Any, model: onnx.ModelProto) -> Any:
        before = copy.deepcopy(model)
        after = self.trace.call_pass(name, call_in_expected_form, function, model, before)
        if self.trace.has_changed(before, after):
            self.trace.record_fired(name)
        return after


def instantiate_pass_class(value: Any) -> Any:
    """Return the default instance of an onnx_ir pass class or an onnxscript rule class, or any other `value`."""
    ancestors = value.__mro__ if isinstance(value, type) else ()
    pass_class: Any = value
    try:
        if find_loaded_class("onnx_ir.passes", "PassBase") in ancestors:
            return pass_class()
        if find_loaded_class("onnxscript.rewriter", "RewriteRuleClassBase") in ancestors:
            return pass_class.rule()
    except TypeError as error:
        raise create_form_error(value.__name__, f"creating an instance fails with: {error}") from None
    return value
