"""The adapter for any optimizer that maps a ModelProto to a ModelProto. The result runs on unoptimized onnxruntime."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.metadata
import os
import tempfile
from collections.abc import Callable, Sequence
from typing import Any

import onnx

from .branch_sampler import BranchSampler
from .implied_dimensions import declare_implied_dimensions
from .interface_casts import restore_interface_types
from .model_checks import describe_checker_error, describe_interface_change, describe_output_shape_change
from .protocol import LOAD_ERROR, MAX_MESSAGE_LENGTH, ExecutionError, Job, Reply, convert_errors, exit_forked_children
from .runtime import Runtime, measure_directory_size
from .sequence_feed import group_sequence_items
from .structure import has_structure_changed, hash_structure

# The result for a model file is returned up to this size, or on request up to the size limit of protobuf.
MAX_RETURNED_MODEL_BYTES = 256 << 20


class RewriterAdapter:
    """`optimizer` has `list_passes()` and `optimize_model(model, disabled_passes)`, which repro.py calls too.

    It may also have `list_hooks()`, which returns (pass name, object, method name) for each method whose result is
    true when that pass fires. Those passes are traced without additional runs. `MONITORED_MODULES` has the
    prefixes of the names of its Python modules whose branches guide a campaign.
    """

    def __init__(self, runtime: Runtime, optimizer: Any, version: str, settings: dict[str, Any]) -> None:
        self._removes_unused_inputs: bool = settings["removes_unused_inputs"]
        self._precision: str | None = settings["precision"]
        self._runtime, self._optimizer, self._version = runtime, optimizer, version
        self._passes: list[str] = optimizer.list_passes()
        self._hooked_passes: set[str] = set()
        self._branch_sampler = BranchSampler(getattr(optimizer, "MONITORED_MODULES", ()))
        # An ordered set.
        self._fired_hooked_passes: dict[str, None] = {}
        for pass_name, owner, method_name in optimizer.list_hooks() if hasattr(optimizer, "list_hooks") else ():
            self._hooked_passes.add(pass_name)
            setattr(owner, method_name, functools.partial(self._call_hook, pass_name, getattr(owner, method_name)))

    def describe_target(self) -> Reply:
        return {"version": self._version, "passes": self._passes}

    def run_fused(self, job: Job, reply: Reply) -> None:
        source = job["model"]
        reply.update(model_changed=True, fired_passes=[])
        self._fired_hooked_passes = {}
        with self._branch_sampler.record_call() as branch_ids:
            optimized = self._optimize_model(source, job["disabled_passes"])
        if branch_ids:
            reply["pass_coverage"] = {"points": sorted(branch_ids)}
        original = load_model(source)
        reply["model_changed"], reply["fired_passes"] = self._trace_passes(job, original, optimized)
        if self._precision:
            restore_interface_types(original.graph, optimized.graph, self._precision)
        declare_implied_dimensions(original, optimized)
        change = describe_interface_change(original.graph, optimized.graph, self._removes_unused_inputs)
        reply["interface_change"] = change[:MAX_MESSAGE_LENGTH]
        with contextlib.ExitStack() as stack:
            with convert_errors(LOAD_ERROR):
                model = _store_model(optimized, job, reply, stack)
            if model != source:
                reply["checker_error"] = describe_checker_error(source, model)[:MAX_MESSAGE_LENGTH]
            input_names = {info.name for info in optimized.graph.input}
            feed = group_sequence_items(job["inputs"], input_names)
            inputs = {name: value for name, value in feed.items() if name in input_names}
            self._runtime.run_job(self._runtime.create_session(model), inputs, job, reply)
        shapes = {label: value.shape for label, value in reply["outputs"].items()}
        reply["output_shape_change"] = describe_output_shape_change(original.graph, optimized.graph, shapes)

    def _trace_passes(self, job: Job, original: onnx.ModelProto, optimized: onnx.ModelProto) -> tuple[bool, list[str]]:
        """Return whether the model changed, and the passes that fired."""
        if not has_structure_changed(original, optimized):
            return False, []
        return True, [*self._fired_hooked_passes, *self._trace_by_rerunning(job, optimized)]

    def _call_hook(self, pass_name: str, method: Any, *arguments: Any, **keywords: Any) -> Any:
        result = method(*arguments, **keywords)
        if result:
            self._fired_hooked_passes[pass_name] = None
        return result

    def _optimize_model(self, source: bytes | str, disabled_passes: Sequence[str]) -> onnx.ModelProto:
        # The model is loaded for each call, because some optimizers modify their argument.
        model = load_model(source)
        with convert_errors(LOAD_ERROR, keep_traceback=True), exit_forked_children():
            optimized = self._optimizer.optimize_model(model, disabled_passes)
            if not isinstance(optimized, onnx.ModelProto):
                raise TypeError(f"the pass returned {type(optimized).__name__}, not an onnx.ModelProto")
            return optimized

    def _trace_by_rerunning(self, job: Job, optimized: onnx.ModelProto) -> list[str]:
        """Return the traced passes that change the result when they alone are disabled, or alone enabled."""
        excluded = {*job["disabled_passes"], *self._hooked_passes}
        candidates = [name for name in job["traced_passes"] or () if name not in excluded]
        if not candidates:
            return []
        with_all_passes = hash_structure(optimized)

        def optimize_without(passes: Sequence[str]) -> Any:
            with contextlib.suppress(ExecutionError):
                return hash_structure(self._optimize_model(job["model"], [*job["disabled_passes"], *passes]))
            return None

        def optimize_with_only(passes: Sequence[str]) -> Any:
            return optimize_without([name for name in self._passes if name not in passes])

        necessary = _find_effective_passes(candidates, lambda passes: optimize_without(passes) != with_all_passes)
        with_no_passes = optimize_with_only([])
        remaining = [name for name in candidates if name not in necessary]
        sufficient = _find_effective_passes(remaining, lambda passes: optimize_with_only(passes) != with_no_passes)
        return necessary + sufficient


def _find_effective_passes(passes: list[str], has_effect: Callable[[list[str]], bool]) -> list[str]:
    """Return the passes that satisfy `has_effect` individually. A group without effect is not subdivided."""
    if not passes or not has_effect(passes):
        return []
    if len(passes) == 1:
        return passes
    middle = len(passes) // 2
    return _find_effective_passes(passes[:middle], has_effect) + _find_effective_passes(passes[middle:], has_effect)


def _store_model(optimized: onnx.ModelProto, job: Job, reply: Reply, stack: contextlib.ExitStack) -> bytes | str:
    """Return `optimized` in the form of `job["model"]`: serialized, or as a file that exists until `stack` closes."""
    if isinstance(job["model"], bytes):
        serialized: bytes = optimized.SerializeToString()
        reply["optimized_model_size"] = len(serialized)
        if job["return_optimized_model"] or serialized != job["model"]:
            reply["optimized_model"] = serialized
        return serialized
    directory = stack.enter_context(tempfile.TemporaryDirectory())
    path = os.path.join(directory, "optimized.onnx")
    onnx.save(optimized, path, save_as_external_data=True)
    size = reply["optimized_model_size"] = measure_directory_size(directory)
    if size < (onnx.checker.MAXIMUM_PROTOBUF if job["return_optimized_model"] else MAX_RETURNED_MODEL_BYTES):
        reply["optimized_model"] = onnx.load(path).SerializeToString()
    return path


def load_model(source: bytes | str) -> onnx.ModelProto:
    """Parse a serialized model, or read a model file with its external data."""
    return onnx.ModelProto.FromString(source) if isinstance(source, bytes) else onnx.load(source, "protobuf")


def create_adapter(runtime: Runtime, settings: dict[str, Any]) -> RewriterAdapter:
    optimizer = importlib.import_module(f".{settings['calls_module']}", __package__)
    return RewriterAdapter(runtime, optimizer, importlib.metadata.version(optimizer.DISTRIBUTION_NAME), settings)
