"""Recompiles the functions of a pass so that they report their conditions. sys.monitoring cannot see operands."""

from __future__ import annotations

import ast
import contextlib
import linecache
import zlib
from collections.abc import Sequence
from types import CodeType
from typing import Any

from ..branch_sampler import walk_code

# The instrumented code calls the object that is installed under this name in `builtins`.
RECORDER_NAME = "_fusefuzz_recorder"
# Functions that compare their first two arguments for equality.
EQUALITY_FUNCTION_NAMES = ("allclose", "isclose", "array_equal", "array_equiv", "equal")


def instrument_functions(functions: Sequence[Any]) -> list[tuple[Any, CodeType]]:
    """Return each function with its instrumented code. One whose source is unavailable or ambiguous is omitted."""
    compiled_files: dict[str, list[CodeType]] = {}
    replacements = []
    for function in functions:
        code = function.__code__
        if code.co_filename not in compiled_files:
            compiled_files[code.co_filename] = _compile_file(code.co_filename)
        matches = [entry for entry in compiled_files[code.co_filename] if _get_key(entry) == _get_key(code)]
        if len(matches) == 1:
            replacements.append((function, matches[0]))
    return replacements


def _get_key(code: CodeType) -> tuple[Any, ...]:
    return code.co_name, code.co_firstlineno, code.co_freevars, code.co_argcount


def _compile_file(path: str) -> list[CodeType]:
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        source = "".join(linecache.getlines(path))
        # The checksum makes the site ids independent of the order of the files, and of their directory.
        tree = _ConditionTransformer(zlib.crc32(source.encode())).visit(ast.parse(source))
        return list(walk_code(compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)))
    return []


class _ConditionTransformer(ast.NodeTransformer):
    def __init__(self, first_site_id: int) -> None:
        self._site_id = first_site_id

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        """`a < b < c` becomes two comparisons, which evaluate `b` twice."""
        self.generic_visit(node)
        calls = [
            self._call_recorder("compare", node, ast.Constant(type(operator).__name__), left, right)
            for left, operator, right in zip([node.left, *node.comparators], node.ops, node.comparators)
        ]
        return calls[0] if len(calls) == 1 else ast.BoolOp(ast.And(), calls)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if getattr(node.func, "attr", getattr(node.func, "id", "")) in EQUALITY_FUNCTION_NAMES and len(node.args) >= 2:
            node.args[:2] = [ast.Starred(self._call_recorder("record_pair", node, *node.args[:2]), ast.Load())]
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        node.values[1:] = map(self._mark_site, node.values[1:])
        return node

    def visit_If(self, node: ast.If) -> ast.stmt:
        self.generic_visit(node)
        node.test = self._mark_site(node.test)
        return node

    def _mark_site(self, node: ast.expr) -> ast.expr:
        """The recorder returns None, so the result has the value of `node`."""
        return ast.BoolOp(ast.Or(), [self._call_recorder("record_site", node), node])

    def _call_recorder(self, method_name: str, location: ast.expr, *arguments: ast.expr) -> ast.expr:
        self._site_id += 1
        method = ast.Attribute(ast.Name(RECORDER_NAME, ast.Load()), method_name, ast.Load())
        return ast.copy_location(ast.Call(method, [ast.Constant(self._site_id), *arguments], []), location)
