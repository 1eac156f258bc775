"""Finds the user's code, constants and onnxscript rules that are reachable from a pass."""

from __future__ import annotations

import contextlib
import functools
import inspect
import math
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any

import onnx

from .ir_passes import find_loaded_class, is_rule, is_rule_set

# Enough for a pass and its helper functions. A larger object graph is data, such as a table of a model.
MAX_VISITED_OBJECTS = 20_000
# The code of libraries contains the name of every operator, and is not under test.
EXCLUDED_DIRECTORIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    os.path.dirname(os.path.dirname(__file__)),
    os.path.dirname(os.path.dirname(onnx.__file__)),
    "<",
)
# These methods run when the pass is created, and not on a model.
SETUP_METHOD_NAMES = ("__init__", "__post_init__", "__annotate_func__", "pattern")
MAX_CONSTANT_COUNT = 64


class CodeScan:
    def __init__(self, root: Any, *own_paths: str) -> None:
        """The code in the directories of `own_paths` is the user's even if it is installed as a library."""
        self._own_directories = tuple(os.path.dirname(path) + os.sep for path in own_paths if path)
        # The files of the libraries that define the rules and the onnx_ir passes.
        self.library_paths: list[str] = []
        self.code_objects: list[CodeType] = []
        self.functions: list[Any] = []
        self.rules: list[Any] = []
        self._strings: set[str] = set()
        self._numbers: set[float] = set()
        queue, visited_ids = [root], {id(root)}
        for value in queue:
            # A proxy object may raise on any attribute access, which must not prevent the pass from loading.
            with contextlib.suppress(Exception):
                for referent in self._visit(value):
                    if id(referent) not in visited_ids and len(queue) < MAX_VISITED_OBJECTS:
                        visited_ids.add(id(referent))
                        queue.append(referent)

    def list_operators(self) -> list[str]:
        return select_operator_names(self._strings)

    def list_numbers(self) -> list[float]:
        return sorted(self._numbers)[:MAX_CONSTANT_COUNT]

    def _is_user_file(self, path: str) -> bool:
        return path.startswith(self._own_directories) or not path.startswith(EXCLUDED_DIRECTORIES)

    def _is_user_module(self, name: str) -> bool:
        if name not in sys.modules:
            # cloudpickle has sent the class or function without its module.
            return True
        return self._is_user_file(getattr(sys.modules[name], "__file__", None) or "<built-in>")

    def _visit(self, value: Any) -> Iterator[Any]:
        """Record `value`, and yield the objects that it refers to directly."""
        if isinstance(value, (str, bytes)):
            self._strings.add(value if isinstance(value, str) else value.decode())
        elif type(value) in (int, float):
            self._numbers.update([value] if math.isfinite(value) else [])
        elif isinstance(value, dict):
            yield from (*value, *value.values())
        elif isinstance(value, (list, tuple, set, frozenset)):
            yield from value
        elif isinstance(value, functools.partial):
            yield from (value.func, value.args, value.keywords)
        elif inspect.ismethod(value):
            yield from (value.__func__, value.__self__)
        elif isinstance(value, (staticmethod, classmethod)):
            yield value.__func__
        elif inspect.iscode(value):
            self.code_objects.append(value)
            yield from (*value.co_consts, *value.co_names)
        elif inspect.isfunction(value):
            yield from self._visit_function(value)
        elif inspect.isclass(value):
            for ancestor in value.__mro__:
                members = vars(ancestor).items() if self._is_user_module(ancestor.__module__) else ()
                yield from (member for name, member in members if name not in (*SETUP_METHOD_NAMES, "__firstlineno__"))
        elif not inspect.ismodule(value):
            yield from self._visit_instance(value)

    def _visit_function(self, function: Any) -> Iterator[Any]:
        # The closure of a library's decorator holds the user's function.
        yield from (cell.cell_contents for cell in function.__closure__ or ())
        if not self._is_user_file(function.__code__.co_filename):
            return
        self.functions.append(function)
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        identifiers = _list_identifiers(function.__code__)
        for value in map(function.__globals__.get, identifiers):
            yield value
            if inspect.ismodule(value) and self._is_user_module(value.__name__):
                yield from map(vars(value).get, identifiers)

    def _visit_instance(self, value: Any) -> Iterator[Any]:
        if is_rule(value):
            self.rules.append(value)
            self.library_paths.append(_find_source_path(value._replacement_pattern._function))
            yield from (value._condition_function, value._replacement_pattern._function)
            yield from (node.op_type for node in value._target_pattern)
            yield from (node.check_method for node in value._target_pattern)
        elif is_rule_set(value) or isinstance(value, find_loaded_class("onnx_ir.passes", "PassBase")):
            is_container = is_rule_set(value) or hasattr(value, "passes") or hasattr(value, "rules")
            self.library_paths.append("" if is_container else _find_source_path(type(value)))
            yield from (*vars(value).values(), type(value))
        elif self._is_user_module(type(value).__module__):
            yield from (*getattr(value, "__dict__", {}).values(), type(value))
        else:
            yield getattr(value, "__dict__", {}).get("__wrapped__")


def scan_pass(root: Any, module_path: str) -> CodeScan:
    """A pass that only combines the rules or passes of a library is a test of that library's code."""
    scan = CodeScan(root, module_path)
    return scan if scan.code_objects else CodeScan(root, module_path, *scan.library_paths)


def _find_source_path(definition: Any) -> str:
    return getattr(sys.modules.get(getattr(definition, "__module__", "")), "__file__", None) or ""


def select_operator_names(strings: Iterable[str]) -> list[str]:
    return sorted({text for text in strings if text.isidentifier() and text.isascii() and onnx.defs.has(text)})


def _list_identifiers(code: CodeType) -> list[str]:
    """Return the global and attribute names used by `code` and by the functions nested in it."""
    identifiers = list(code.co_names)
    for nested_code in filter(inspect.iscode, code.co_consts):
        identifiers += _list_identifiers(nested_code)
    return identifiers
