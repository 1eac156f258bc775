"""Imports a user's attribute from a file or a module."""

from __future__ import annotations

import difflib
import importlib
import importlib.util
import os
import re
import sys
import tokenize
from typing import Any


def import_attribute(module_path: str, attribute: str) -> tuple[Any, Any]:
    """Import `module_path`, which is a .py file or a module name. Return the module and its dotted `attribute`."""
    if module_path.endswith(".py"):
        module = import_file(os.path.abspath(module_path))
    else:
        sys.path.append(os.getcwd())
        module = importlib.import_module(module_path)
    value, owner_name = module, "the module"
    for name in attribute.split("."):
        if not hasattr(value, name):
            similar_names = difflib.get_close_matches(name, [entry for entry in dir(value) if entry[0] != "_"])
            hint = f" Did you mean {', '.join(similar_names)}?" if similar_names else ""
            raise AttributeError(f"{owner_name} has no attribute {name!r}.{hint}")
        value, owner_name = getattr(value, name), name
    return module, value


def import_file(path: str) -> Any:
    """Import the file at the absolute `path`, as part of its package if it is in one."""
    root, file_name = os.path.split(path)
    stem = os.path.splitext(file_name)[0]
    names = [] if stem == "__init__" else [stem]
    while os.path.isfile(os.path.join(root, "__init__.py")) and os.path.basename(root).isidentifier():
        root, package_name = os.path.split(root)
        names.insert(0, package_name)
    with tokenize.open(path) as file:
        source = file.read()
    sys.path.append(os.path.dirname(path))
    if root != os.path.dirname(path) and imports_package(source, names[0]):
        # First in the search path, so that an installed copy of the package does not replace the one under test.
        sys.path.insert(0, root)
        module = importlib.import_module(".".join(names))
        if os.path.samefile(module.__file__ or root, path):
            return module
    spec = importlib.util.spec_from_file_location("user_" + stem, path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # This bypasses the bytecode cache, which misses an edit made within the same second.
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


def imports_package(source: str, package_name: str) -> bool:
    """A file that imports nothing from its package is loaded without it, because that import may be slow."""
    pattern = rf"^\s*(from\s+\.|(from|import)\s+{package_name}\b)"
    return bool(re.search(pattern, source, re.MULTILINE))
