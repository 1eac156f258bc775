"""Inspects and calls a user pass that is a function, a method, a partial or a callable object."""

from __future__ import annotations

import dis
import functools
import inspect
import re
from typing import Any

ACCEPTED_FORMS = (
    "A pass is a function or other callable that takes an onnx.ModelProto or an onnx_ir.Model and returns "
    "it or edits it in place, an onnx_ir Pass or PassManager, an onnxscript RewriteRule or RewriteRuleSet, "
    'a list or dict of these, or "command:PROGRAM {input} {output}".'
)
IR_MODEL_ANNOTATION = re.compile(r"(\w*ir(\._core)?\.)?Model")
# A function whose parameter has one of these annotations would fail on every model.
OTHER_ANNOTATION = re.compile(r"([\w.]+\.)?(str|bytes|int|float|Path|Graph|GraphProto|Node|NodeProto)")


def create_form_error(name: str, cause: str) -> TypeError:
    return TypeError(f"{name} cannot be called as a pass: {cause}. {ACCEPTED_FORMS}")


def validate_function(name: str, function: Any) -> None:
    """Raise TypeError unless `function` can be called with a model alone."""
    if inspect.isclass(function):
        raise create_form_error(name, "it is a class, so specify an instance")
    if not callable(function):
        raise create_form_error(name, f"its type is {type(function).__name__}")
    if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        raise create_form_error(name, "it is a coroutine or generator function")
    try:
        inspect.signature(function).bind("model")
    except TypeError as error:
        raise create_form_error(name, f"calling it with one model fails with: {error}") from None
    except (ValueError, NameError):
        # An extension function has no signature, and an annotation may name a type that is not imported.
        pass
    if OTHER_ANNOTATION.fullmatch(get_parameter_annotation(function)):
        raise create_form_error(name, f"its parameter is annotated as {get_parameter_annotation(function)}")


def takes_ir_model(function: Any) -> bool:
    return bool(IR_MODEL_ANNOTATION.fullmatch(get_parameter_annotation(function)))


def get_parameter_annotation(function: Any) -> str:
    """Return the annotation of the first parameter as text, or ""."""
    try:
        parameter = next(iter(inspect.signature(function).parameters.values()))
    except (ValueError, NameError, StopIteration):
        return ""
    annotation = parameter.annotation
    return annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)


def get_pass_name(function: Any) -> str:
    """Return a name that is the same in every process, which the repr of a partial or an object is not."""
    while isinstance(function, functools.partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


def call_function(function: Any, model: Any) -> Any:
    """Return the model that `function` returns, or `model` if the function edits it in place."""
    result = function(model)
    # Such as (model, has_changed), or an onnx_ir PassResult.
    candidate = result[0] if isinstance(result, tuple) and result else getattr(result, "model", result)
    if isinstance(candidate, type(model)):
        return candidate
    # A function that edits in place may return a flag or a count.
    if (result is None or isinstance(result, int)) and not returns_parameter(function):
        return model
    raise TypeError(f"the pass returned {type(result).__name__}, not an {describe_model_type(model)}")


def describe_model_type(model: Any) -> str:
    return "onnx.ModelProto" if hasattr(model, "SerializeToString") else "onnx_ir.Model"


def returns_parameter(function: Any) -> bool:
    """Return whether `function` has a `return model` statement. A path that returns no model is then a defect."""
    return inspect.isfunction(function) and code_returns_parameter(function.__code__)


@functools.lru_cache(maxsize=None)
def code_returns_parameter(code: Any) -> bool:
    instructions = list(dis.get_instructions(code))
    return any(
        first.opname.startswith("LOAD_") and (first.argval,) == code.co_varnames[:1] and second.opname == "RETURN_VALUE"
        for first, second in zip(instructions, instructions[1:])
    )
