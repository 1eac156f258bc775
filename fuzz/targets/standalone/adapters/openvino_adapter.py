"""The adapter for OpenVINO's CPU plugin. Its passes cannot be disabled individually, so none is listed."""

from __future__ import annotations

import importlib.metadata
from functools import cached_property
from typing import Any

import onnx

from ..protocol import LOAD_ERROR, RUN_ERROR, UNSUPPORTED, ExecutionError, Job, Reply, convert_errors
from ..rewriter import load_model
from ..runtime import Runtime
from . import openvino_calls


class OpenVinoAdapter:
    @cached_property
    def _core(self) -> Any:
        # Created on first use, because its threads would not survive a fork.
        return openvino_calls.create_core()

    def describe_target(self) -> Reply:
        return {"version": importlib.metadata.version("openvino"), "passes": []}

    def run_fused(self, job: Job, reply: Reply) -> None:
        reply.update(fired_passes=[], model_changed=True)
        try:
            with convert_errors(LOAD_ERROR):
                compiled_model = openvino_calls.compile_model(self._core, job["model"])
        except ExecutionError as error:
            if self._has_unsupported_node(load_model(job["model"])):
                error.kind = UNSUPPORTED
            raise
        with convert_errors(RUN_ERROR):
            runs = [openvino_calls.run_inference(compiled_model, job["inputs"]) for _ in range(job["run_count"])]
        reply["outputs"], *reply["later_outputs"] = (
            {str(index): value.astype(object) if value.dtype.kind in "SU" else value for index, value in enumerate(run)}
            for run in runs
        )

    def _has_unsupported_node(self, model: onnx.ModelProto) -> bool:
        """Return whether some node cannot be compiled in isolation, in which case no fusion caused the error."""
        graph = onnx.shape_inference.infer_shapes(model).graph
        value_infos = {info.name: info for info in (*graph.input, *graph.value_info, *graph.output)}
        initializers = {tensor.name: tensor for tensor in graph.initializer}
        for node in graph.node:
            has_subgraph = any(attribute.HasField("g") for attribute in node.attribute)
            input_names = [name for name in dict.fromkeys(node.input) if name]
            if has_subgraph or not all(name in value_infos or name in initializers for name in input_names):
                return True
            node_graph = onnx.helper.make_graph(
                [node],
                "single_node",
                [value_infos[name] for name in input_names if name not in initializers],
                [value_infos.get(name, onnx.ValueInfoProto(name=name)) for name in node.output if name],
                [initializers[name] for name in input_names if name in initializers],
            )
            node_model = onnx.helper.make_model(node_graph, opset_imports=model.opset_import, functions=model.functions)
            try:
                openvino_calls.compile_model(self._core, node_model.SerializeToString())
            except Exception:
                return True
        return False


def create_adapter(runtime: Runtime, settings: dict[str, Any]) -> OpenVinoAdapter:
    return OpenVinoAdapter()
