"""What ONNX's schemas declare about each operator: its operand types, and the legal values of its attributes.

Everything is read on first use, so an operator that a program does not contain costs nothing.
"""

import re
from dataclasses import dataclass
from functools import cache

from onnx import TensorProto, defs

from . import dtypes
from .program import DType

_Option = defs.OpSchema.FormalParameterOption
# Matches "tensor(float)", "seq(tensor(float))" and "optional(tensor(float))".
_TYPE_PATTERN = re.compile(r"(?:(seq|optional)\()?tensor\((\w+)\)\)?")
# A schema names the legal values of a string attribute only in prose: as a list, or one by one.
_WORD_LIST_PATTERN = re.compile(r"\w+(?:(?:\s*,\s*(?:and |or )?|\s+and |\s+or )\w+)+")
_SINGLE_VALUE_PATTERNS = (r'"(\w+)"', r"'(\w+)'", r"`(\w+)`", r"\b([A-Z]{3,})\b")
# The documentation of a recurrent operator defines each activation on a line such as "* Relu(x) - max(0, x)".
_FUNCTION_DEFINITION_PATTERN = re.compile(r"^\W*([A-Z]\w+)\(x\)\s+-", re.MULTILINE)


@dataclass(frozen=True)
class Parameter:
    """A formal input or output."""

    name: str
    # Parameters with the same type variable have the same type.
    type_variable: str
    # The allowed element types, in the order of TensorProto.DataType. Complex types are left out: no target runs them.
    dtypes: tuple[DType, ...]
    # "seq" or "optional" if the parameter cannot be a plain tensor, and otherwise "".
    container: str
    is_optional: bool
    is_variadic: bool


@dataclass(frozen=True)
class Signature:
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    # Whether the documentation refers to the broadcasting rules.
    supports_broadcasting: bool

    def get_input(self, input_index: int) -> Parameter:
        """Return the formal input at `input_index`. The last one also covers every index after it (variadic)."""
        return self.inputs[min(input_index, len(self.inputs) - 1)]


@cache
def get_operator_names(opset: int) -> tuple[str, ...]:
    """Return the operators of the default domain that exist and are not deprecated at `opset`, sorted."""
    versions = [entry for entry in _get_schema_history() if entry[1] <= opset]
    # The history is sorted, so the last entry of an operator is the one in effect.
    is_deprecated = {op: deprecated for op, _, deprecated in versions}
    return tuple(op for op, deprecated in is_deprecated.items() if not deprecated)


@cache
def _get_schema_history() -> list[tuple[str, int, bool]]:
    schemas = defs.get_all_schemas_with_history()
    return sorted((schema.name, schema.since_version, schema.deprecated) for schema in schemas if not schema.domain)


@cache
def get_signature(op: str, opset: int) -> Signature:
    """Return the signature of an operator of the default domain that exists at `opset`."""
    schema = defs.get_schema(op, opset)
    return Signature(
        tuple(map(_convert_parameter, schema.inputs)),
        tuple(map(_convert_parameter, schema.outputs)),
        "Broadcasting.md" in (schema.doc or ""),
    )


def _convert_parameter(formal: defs.OpSchema.FormalParameter) -> Parameter:
    container, element_types = _parse_types(frozenset(formal.types))
    is_optional, is_variadic = formal.option == _Option.Optional, formal.option == _Option.Variadic
    return Parameter(formal.name, formal.type_str, element_types, container, is_optional, is_variadic)


@cache
def _parse_types(type_names: frozenset[str]) -> tuple[str, tuple[DType, ...]]:
    """Return the simplest container among `type_names`, and the element types that it can hold."""
    onnx_types: dict[str, list[int]] = {}
    for match in filter(None, map(_TYPE_PATTERN.fullmatch, type_names)):
        if not match[2].startswith("complex"):
            onnx_types.setdefault(match[1] or "", []).append(TensorProto.DataType.Value(match[2].upper()))
    container = min(onnx_types, default="")
    return container, tuple(map(dtypes.from_onnx_type, sorted(onnx_types.get(container, ()))))


@cache
def get_attribute_description(op: str, opset: int, key: str, domain: str = "") -> str:
    """Return the documentation of an attribute that the operator has at `opset`."""
    return " ".join(defs.get_schema(op, opset, domain).attributes[key].description.split())


@cache
def get_enumeration_values(op: str, opset: int, key: str) -> tuple[str, ...]:
    """Return the legal values of a string attribute, default first, or () if it is free text."""
    schema = defs.get_schema(op, opset)
    description = get_attribute_description(op, opset, key)
    if "activation function" in description and key.endswith("s"):
        return tuple(_FUNCTION_DEFINITION_PATTERN.findall(schema.doc or ""))
    default = schema.attributes[key].default_value.s.decode()
    parameter_names = {*schema.attributes, *(formal.name for formal in schema.inputs)}
    # A list of values is in the first two sentences. Later ones explain the values, and contain other lists.
    introduction = ". ".join(description.split(". ")[:2])
    unquoted_text = re.sub(r"""\([^)]*\)|["'`]""", "", introduction)
    word_lists = [re.findall(r"\w+", text) for text in _WORD_LIST_PATTERN.findall(unquoted_text)]
    candidates = [words for words in word_lists if default in words]
    candidates += [re.findall(pattern, description) for pattern in _SINGLE_VALUE_PATTERNS]
    for words in candidates:
        values = dict.fromkeys(word for word in words if word not in parameter_names and word not in ("and", "or"))
        if len(values) > 1 and (not default or default in values):
            return tuple(sorted(values, key=lambda value: value != default))
    return ()
