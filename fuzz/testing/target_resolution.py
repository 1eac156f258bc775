"""Converts the `target` argument of the Python API to a `Target`, which another process can load."""

import inspect
import sys
import sysconfig
from collections.abc import Callable
from functools import cache
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

from ..programs.errors import UsageError
from ..targets.standalone.user_pass.functions import ACCEPTED_FORMS, get_pass_name
from ..targets.standalone.user_pass.ir_passes import is_rule, is_rule_set
from ..targets.target import IN_MEMORY_MODULE, Target

# A name, a `Target`, or a pass in any accepted form. The classes of onnxscript are optional, so they are not listed.
type TargetLike = str | Target | Callable[..., Any] | object

LIBRARY_DIRECTORIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
# The name of a list, a dict, a rule or a rule set that no variable refers to.
DEFAULT_PASS_NAME = "passes"


def resolve_target(target: TargetLike) -> Target:
    if isinstance(target, Target):
        return target
    if isinstance(target, str):
        return Target(target)
    if not (callable(target) or isinstance(target, list | tuple | dict) or is_rule(target) or is_rule_set(target)):
        raise UsageError(f"target must be a name, a Target or a pass, not {type(target).__name__}. {ACCEPTED_FORMS}")
    if import_path := find_import_path(target, target):
        return Target(import_path)
    name = get_pass_name(target) if callable(target) else DEFAULT_PASS_NAME
    return Target(f"{IN_MEMORY_MODULE}:{name}", pickled_pass=_pickle_pass(target))


def find_import_path(definition: object, value: object) -> str | None:
    """Return the `module:name` under which another process can import `value`, which is or wraps `definition`."""
    # A test module that only imports `value` would make the other process import pytest and Hypothesis.
    modules = sorted(sys.modules.items(), key=lambda entry: entry[0].rpartition(".")[2].startswith("test_"))
    for module in filter(None, [inspect.getmodule(definition), *(module for _, module in modules)]):
        namespace = vars(module) if inspect.ismodule(module) else {}
        name = next((name for name, candidate in namespace.items() if candidate is value), None)
        # A variable of a script may be assigned under `if __name__ == "__main__":`, where an import does not run.
        is_importable = module.__name__ != "__main__" or name == getattr(definition, "__qualname__", None)
        if name and namespace.get("__file__") and is_importable:
            is_in_package = module.__package__ and module.__name__ != "__main__"
            # With --import-mode=importlib, pytest names a module after a package that cannot be imported.
            has_usable_name = is_in_package and not _is_unimportable(module.__name__, module)
            return f"{module.__name__ if has_usable_name else module.__file__}:{name}"
    return None


def _pickle_pass(value: object) -> bytes:
    """Serialize `value`, with the code of those modules that another process cannot import, such as test files."""
    import cloudpickle  # type: ignore[import-untyped, unused-ignore]

    registered_names = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name, module in list(sys.modules.items())
        if name not in registered_names and _is_unimportable(name, module)
    ]
    try:
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise UsageError(
            f"The pass runs in another process, and cannot be serialized: {error}. "
            "Assign it to a name at the top level of a .py file."
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def _is_unimportable(name: str, module: object) -> bool:
    path = vars(module).get("__file__") if type(module) is ModuleType and module.__name__ == name else None
    return isinstance(path, str) and not path.startswith(LIBRARY_DIRECTORIES) and not _is_on_path(name, *sys.path)


@cache
def _is_on_path(module_name: str, *search_path: str) -> bool:
    package_name = module_name.partition(".")[0]
    return package_name == "fusefuzz" or PathFinder.find_spec(package_name, search_path) is not None
