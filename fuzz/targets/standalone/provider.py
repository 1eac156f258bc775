"""Loads an execution provider of onnxruntime. repro.py contains a copy."""

import importlib
import os

import onnxruntime as ort

CPU_PROVIDER = "CPUExecutionProvider"


def register_provider_library(library: str) -> None:
    """`library` is the absolute path of a plugin, or the name of a module that has `get_library_path()`."""
    path = library if os.path.isabs(library) else importlib.import_module(library).get_library_path()
    ort.register_execution_provider_library("provider_under_test", path)


def resolve_provider_name(name: str) -> str:
    """Return onnxruntime's name for `name`, whose case and suffix are optional: "cuda" is "CUDAExecutionProvider"."""
    available_names: list[str] = ort.get_available_providers()
    for available_name in available_names:
        if available_name.lower() in (name.lower(), f"{name.lower()}executionprovider"):
            return available_name
    raise LookupError(f"onnxruntime {ort.__version__} has only {', '.join(available_names)}")
