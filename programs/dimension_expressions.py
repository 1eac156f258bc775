"""Parse and compute symbolic dimensions such as `past + sequence`. The text is never evaluated as code."""

import ast
import math
import operator
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

# Exporters write a few dozen characters. The limit bounds the parser's recursion and the size of the result.
MAX_EXPRESSION_LENGTH = 300
# A power is an area or a volume.
MAX_EXPONENT = 4
# A name may contain dots and single spaces. A function name is followed by a parenthesis.
NAME_PATTERN = re.compile(r"(?<![\w.])[^\W\d][\w.]*+(?: [^\W\d][\w.]*+)*+(?!\s*\()")
HYPHENATED_NAME_PATTERN = re.compile(r"\w+(-[^\W\d]\w*)+")


def _compute_power(base: Fraction, exponent: Fraction) -> Fraction:
    if abs(exponent) > MAX_EXPONENT or abs(base) > 1 << 32:
        raise OverflowError
    return Fraction(base**exponent)


BINARY_OPERATORS: dict[type[ast.operator], Callable[[Fraction, Fraction], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _compute_power,
}
# By lowercase name, the functions that SymPy, PyTorch and onnxruntime's symbolic shape inference print.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("floor", "floortoint"), math.floor),
    **dict.fromkeys(("ceil", "ceiling", "ceiltoint"), math.ceil),
    **dict.fromkeys(("int", "trunc", "trunctoint"), math.trunc),
    **dict.fromkeys(("floordiv", "cleandiv"), operator.floordiv),
    **dict.fromkeys(("inttruediv", "floattruediv"), operator.truediv),
    **dict.fromkeys(("mod", "pythonmod"), operator.mod),
    "ceildiv": lambda dividend, divisor: math.ceil(dividend / divisor),
    "tofloat": operator.pos,
    "abs": abs,
    "max": max,
    "min": min,
}


@dataclass(frozen=True)
class DimensionExpression:
    tree: ast.expr
    # Maps each identifier in `tree` to the name of a dimension.
    variable_names: Mapping[str, str]

    def compute_size(self, sizes: Mapping[str, int]) -> int | None:
        """Return the value rounded down, or None if it is negative or undefined for `sizes`."""
        values = {identifier: Fraction(sizes[name]) for identifier, name in self.variable_names.items()}
        try:
            size = math.floor(_compute_value(self.tree, values))
        except ArithmeticError, TypeError, ValueError:
            return None
        return size if size >= 0 else None


def parse_dimension_expression(text: str, declared_names: Collection[str] = ()) -> DimensionExpression | None:
    """Return None if `text` is only a name. `batch-size` is a difference only if both parts are in `declared_names`."""
    if len(text) > MAX_EXPRESSION_LENGTH:
        return None
    if HYPHENATED_NAME_PATTERN.fullmatch(text) and not all(part in declared_names for part in text.split("-")):
        return None
    identifiers: dict[str, str] = {}
    # Optimum writes a product as `batch_size x num_beams`.
    source = re.sub(r"(?<=[\w)]) x (?=[\w(])", " * ", text.strip())
    source = NAME_PATTERN.sub(lambda match: identifiers.setdefault(match[0], f"_{len(identifiers)}"), source)
    try:
        tree = ast.parse(source, mode="eval").body
    except SyntaxError, ValueError:
        return None
    variable_names = {identifier: name for name, identifier in identifiers.items()}
    if isinstance(tree, ast.Name) or not _is_arithmetic(tree, variable_names):
        return None
    expression = DimensionExpression(tree, variable_names)
    # Some converters name an unknown dimension "-1".
    return expression if variable_names or expression.compute_size({}) else None


def _is_arithmetic(tree: ast.expr, identifiers: Collection[str]) -> bool:
    match tree:
        case ast.Name(identifier):
            return identifier in identifiers
        case ast.Constant(int() | float()):
            return True
        case ast.UnaryOp(ast.USub(), operand):
            return _is_arithmetic(operand, identifiers)
        case ast.BinOp(left, binary_operator, right) if type(binary_operator) in BINARY_OPERATORS:
            return _is_arithmetic(left, identifiers) and _is_arithmetic(right, identifiers)
        case ast.Call(ast.Name(function_name), arguments, []) if function_name.lower() in FUNCTIONS:
            return all(_is_arithmetic(argument, identifiers) for argument in arguments)
    return False


def _compute_value(tree: ast.expr, values: Mapping[str, Fraction]) -> Fraction:
    match tree:
        case ast.Name(identifier):
            return values[identifier]
        case ast.Constant(int() | float() as number):
            return Fraction(str(number))
        case ast.UnaryOp(operand=operand):
            return -_compute_value(operand, values)
        case ast.BinOp(left, binary_operator, right):
            compute = BINARY_OPERATORS[type(binary_operator)]
            return Fraction(compute(_compute_value(left, values), _compute_value(right, values)))
        case ast.Call(ast.Name(function_name), arguments):
            operands = [_compute_value(argument, values) for argument in arguments]
            return Fraction(FUNCTIONS[function_name.lower()](*operands))
    raise ValueError(f"{ast.dump(tree)} is not arithmetic")
