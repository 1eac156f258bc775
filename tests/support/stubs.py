"""An executor whose fused side is a function of the test, so that no target process has to start."""

from dataclasses import replace

import numpy as np
import onnx

from fusefuzz import Target
from fusefuzz.oracle.context import EvaluationOptions
from fusefuzz.oracle.evaluator import Evaluator
from fusefuzz.oracle.execution import JobRunner
from fusefuzz.targets.jobs import ExecutionResult, FusedJob, UnfusedJob

from . import create_evaluator, parse_model

# Only its spec is used: a rewriter with no special capabilities.
REWRITER = Target("onnxoptimizer")


class StubExecutor:
    """`handlers` maps job types to functions from a job to its result. Other jobs run on onnxruntime."""

    def __init__(self, target, handlers, passes=()):
        self.target, self._handlers, self.enabled_passes = target, handlers, list(passes)
        self.batches = []

    def run_jobs(self, jobs, limits):
        if jobs:
            self.batches.append([job.kind for job in jobs])
        return [self._handlers.get(type(job), run_on_onnxruntime)(job) for job in jobs]

    def estimate_job_count(self, seconds):
        return 100

    def restart(self):
        """There is no process to restart."""


def run_on_onnxruntime(job):
    return create_evaluator().runner.run_job(job)


def create_stub_evaluator(run_fused, target=REWRITER, passes=(), handlers=None, **options):
    executor = StubExecutor(target, {FusedJob: run_fused, **(handlers or {})}, passes)
    return Evaluator(JobRunner(executor), EvaluationOptions(**{"thorough": True} | options))


def return_outputs(*values, dtype=np.float32, fired_passes=()):
    """Return a fused side that has these outputs for any model."""
    outputs = {str(index): np.array(value, dtype) for index, value in enumerate(values)}
    return lambda job: ExecutionResult(outputs, fired_passes=list(fired_passes))


def return_error(error, optimized_graph=None):
    model = parse_model(optimized_graph).SerializeToString() if optimized_graph else None
    return lambda job: ExecutionResult(error=error, message="injected", optimized_model=model)


def apply_passes(**passes):
    """Return a fused side that applies the enabled `passes` in this process, and runs the result unoptimized."""

    def run_fused(job):
        model, fired_passes = onnx.ModelProto.FromString(job.model), []
        for name, apply_pass in passes.items():
            before = model.SerializeToString()
            model = model if name in job.disabled_passes else apply_pass(model)
            if model.SerializeToString() != before:
                fired_passes.append(name)
        serialized_model = model.SerializeToString()
        result = run_on_onnxruntime(UnfusedJob(serialized_model, job.inputs, run_count=job.run_count))
        return replace(
            result, fired_passes=fired_passes, model_changed=bool(fired_passes), optimized_model=serialized_model
        )

    return run_fused


def rewrite_to(graph, opset=17):
    """Return a fused side that replaces any model with `graph`."""
    return apply_passes(rewrite=lambda model: parse_model(graph, opset))
