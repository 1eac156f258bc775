import json
from dataclasses import replace

import onnx
import pytest
from support import compile_graph, run_cli
from support.pools import InProcessPool
from support.stubs import create_stub_evaluator, run_on_onnxruntime

from fusefuzz.campaign.config import CampaignConfig
from fusefuzz.campaign.coordinator import stream_campaign
from fusefuzz.campaign.family_loader import FamilySpec
from fusefuzz.campaign.unfused_crashes import create_crash_example
from fusefuzz.reports.output_directory import OutputDirectory
from fusefuzz.strategies.program_seed import ProgramSeed
from fusefuzz.targets.executor import Executor
from fusefuzz.targets.jobs import ExecutionResult, UnfusedJob

SEED = ProgramSeed("family", 17, False, 0)
CRASH = ExecutionResult(error="crash", message="killed by SIGSEGV")


def list_operators(serialized_model):
    return [node.op_type for node in onnx.ModelProto.FromString(serialized_model).graph.node]


def create_example(body, crashing_operators):
    def run_unfused(job):
        return CRASH if set(crashing_operators) <= set(list_operators(job.model)) else run_on_onnxruntime(job)

    runner = create_stub_evaluator(None, handlers={UnfusedJob: run_unfused}).runner
    compiled = compile_graph(f"(float[2] x) => (float[2] y, float[2] z) {{ {body} }}", 17, x=[1, 2])
    return create_crash_example(runner, compiled, SEED, CRASH.message)


def test_example_ends_at_the_crashing_node_and_is_named_after_it():
    first = create_example("z = Abs(x) a = Neg(x) b = Exp(a) y = Relu(b)", ["Exp"])
    assert list_operators(first.reproducer.model) == ["Neg", "Exp"]
    assert first.name == create_example("y = Exp(x) z = Sin(x)", ["Exp"]).name
    assert first.name != create_example("y = Exp(x) z = Sin(x)", ["Sin"]).name


def test_crash_that_needs_independent_nodes_keeps_the_whole_program():
    assert list_operators(create_example("y = Exp(x) z = Sin(x)", ["Exp", "Sin"]).reproducer.model) == ["Exp", "Sin"]


@pytest.mark.slow
def test_campaign_and_merge_save_one_example_of_repeated_crashes(tmp_path, monkeypatch):
    run_jobs = Executor.run_jobs

    def crash_on_not(executor, jobs, limits):
        return [
            CRASH if type(job) is UnfusedJob and "Not" in list_operators(job.model) else result
            for job, result in zip(jobs, run_jobs(executor, jobs, limits))
        ]

    monkeypatch.setattr(Executor, "run_jobs", crash_on_not)
    output_directory = OutputDirectory(tmp_path / "campaign")
    config = CampaignConfig(seed=0, family_specs=(FamilySpec("not-where"),), max_programs=1)
    for event in stream_campaign(replace(config, guided=False), pool=InProcessPool()):
        output_directory.handle_event(event)
    output_directory.close()
    assert event.summary.rejected["crashes-unfused"] > 1
    run_cli("merge", tmp_path / "campaign", "--out", tmp_path / "merged", status=0)
    for name in ("campaign", "merged"):
        (path,) = (tmp_path / name).glob("crashes-unfused/Not-*/example.json")
        assert json.loads(path.read_text())["detail"] == CRASH.message
        assert list_operators(path.with_name("model.onnx").read_bytes())[-1] == "Not"
