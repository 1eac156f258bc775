"""Runs onnx_ir passes and onnxscript rules, so that each sub-pass and each rule can be traced and disabled.

The libraries are optional, so they are used only once the user's module has imported them.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import sys
from collections.abc import Callable
from typing import Any

import onnx

from .functions import call_function, get_parameter_annotation, get_pass_name
from .pass_trace import PassTrace

TRIVIAL_MODEL = '<ir_version: 8, opset_import: ["": 17]> trivial (float[2] x) => (float[2] y) { y = Neg(x) }'


def find_loaded_class(module_name: str, class_name: str) -> Any:
    """Return the class, or if its module is not imported an empty tuple, of which nothing is an instance."""
    return getattr(sys.modules.get(module_name), class_name, ())


def is_ir_pass(value: Any) -> bool:
    return isinstance(value, find_loaded_class("onnx_ir.passes", "PassBase"))


def is_rule(value: Any) -> bool:
    return isinstance(value, find_loaded_class("onnxscript.rewriter", "RewriteRule"))


def is_rule_set(value: Any) -> bool:
    return isinstance(value, find_loaded_class("onnxscript.rewriter", "RewriteRuleSet"))


def get_rule_name(rule: Any) -> str:
    """An unnamed rule takes the name of its module-level variable, or else that of its replacement function."""
    if rule.name:
        return str(rule.name)
    function = rule._replacement_pattern._function
    for variable, value in getattr(function, "__globals__", {}).items():
        if is_rule(value) and value._replacement_pattern is rule._replacement_pattern:
            return str(variable)
    return get_pass_name(function)


def trace_rule_set(rule_set: Any, name: str, trace: PassTrace) -> Any:
    """Return a copy of `rule_set` whose rules report to `trace`. `name` replaces the name of a single rule."""
    traced_set = copy.copy(rule_set)
    traced_set.rules = [copy.copy(rule) for rule in rule_set.rules]
    # The commuted copies of a rule share its replacement pattern.
    names = {id(rule._replacement_pattern): get_rule_name(rule) for rule in rule_set.rules}
    names = {key: trace.register_name(name if name and len(names) == 1 else own) for key, own in names.items()}
    trace.rule_names.update(names)
    for rule in traced_set.rules:
        rule.traced_name = names[id(rule._replacement_pattern)]
        rule.try_rewrite = functools.partial(try_traced_rewrite, rule, trace)
    return traced_set


def try_traced_rewrite(rule: Any, trace: PassTrace, *arguments: Any, **keywords: Any) -> Any:
    if rule.traced_name in trace.disabled_names:
        return None
    replacement = trace.call_pass(rule.traced_name, type(rule).try_rewrite, rule, *arguments, **keywords)
    if replacement is not None:
        trace.record_fired(rule.traced_name)
    return replacement


def trace_ir_pass(ir_pass: Any, name: str, trace: PassTrace) -> Any:
    """Return a pass that does what `ir_pass` does, and whose sub-passes report to `trace`."""
    if isinstance(ir_pass, find_loaded_class("onnx_ir.passes", "Sequential")):
        traced_pass = copy.copy(ir_pass)
        traced_pass.passes = tuple(trace_ir_pass(sub_pass, "", trace) for sub_pass in ir_pass.passes)
    elif type(ir_pass) is find_loaded_class("onnxscript.rewriter", "RewritePass"):
        traced_pass = copy.copy(ir_pass)
        traced_pass.rules = trace_rule_set(ir_pass.rules, name, trace)
    else:
        traced_pass = TracedIrPass(ir_pass, name or get_pass_name(ir_pass), trace)
    return traced_pass


class TracedIrPass:
    """A proxy for an onnx_ir pass, or for a function on an onnx_ir.Model."""

    def __init__(self, ir_pass: Any, name: str, trace: PassTrace) -> None:
        self._ir_pass, self._name, self._trace = ir_pass, trace.register_name(name), trace

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ir_pass, name)

    def __str__(self) -> str:
        return self._name

    def __call__(self, model: Any) -> Any:
        ir = sys.modules["onnx_ir"]
        if self._name in self._trace.disabled_names:
            return ir.passes.PassResult(model if getattr(self._ir_pass, "in_place", True) else model.clone(), False)
        before = serialize_ir_model(model)
        if is_ir_pass(self._ir_pass):
            result = self._trace.call_pass(self._name, self._ir_pass, model)
        else:
            result = ir.passes.PassResult(self._trace.call_pass(self._name, call_function, self._ir_pass, model), True)
        after = serialize_ir_model(result.model)
        # `modified` is only the claim of the pass.
        if self._trace.has_changed(before, after) if before and after else result.modified:
            self._trace.record_fired(self._name)
        return result


def serialize_ir_model(model: Any) -> Any:
    """Return None for an intermediate state that cannot be serialized, which a later sub-pass may repair."""
    with contextlib.suppress(Exception):
        return sys.modules["onnx_ir"].to_proto(model)
    return None


def apply_ir_pass(apply_pass: Callable[[Any], Any], model: onnx.ModelProto) -> Any:
    """Return `model` itself unless the pass changes it, so that the pass is not blamed for a defect of onnx_ir."""
    import onnx_ir

    try:
        # A copy, because the tensors of the result would otherwise refer to those of `model`.
        ir_model = onnx_ir.from_proto(copy.deepcopy(model))
        before = onnx_ir.to_proto(ir_model)
    except Exception:
        return model
    if len(before.graph.sparse_initializer) != len(model.graph.sparse_initializer):
        return model
    after = onnx_ir.to_proto(call_function(apply_pass, ir_model))
    return model if after == before else after


def apply_rule_set(traced_set: Any, model: onnx.ModelProto) -> Any:
    """Infer shapes first, as onnxscript's optimizer does, because the conditions of most rules read them."""
    annotated = model
    with contextlib.suppress(Exception):
        annotated = onnx.shape_inference.infer_shapes(model)
    result = apply_ir_pass(traced_set.apply_to_model, annotated)
    return model if result is annotated else result


def call_in_expected_form(function: Any, model: onnx.ModelProto, original: onnx.ModelProto) -> Any:
    """Call `function` on `model`, or on the onnx_ir form of its copy `original` if only that form is accepted."""
    try:
        return call_function(function, model)
    except (AttributeError, TypeError, AssertionError):
        if get_parameter_annotation(function).endswith("ModelProto") or not accepts_only_ir_model(function):
            raise
    return apply_ir_pass(function, original)


def accepts_only_ir_model(function: Any) -> bool:
    """Return whether `function` fails on a trivial ModelProto, and succeeds on the same model as an onnx_ir.Model."""
    with contextlib.suppress(Exception):
        call_function(function, onnx.parser.parse_model(TRIVIAL_MODEL))
        return False
    with contextlib.suppress(Exception):
        import onnx_ir

        call_function(function, onnx_ir.from_proto(onnx.parser.parse_model(TRIVIAL_MODEL)))
        return True
    return False
