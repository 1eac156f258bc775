"""The adapter for a user pass that is written in Python."""

from __future__ import annotations

import functools
import hashlib
import inspect
import json
import pickle
import sys
from pathlib import Path
from typing import Any

import onnx

from ..protocol import ExecutionError, Job, Reply
from ..rewriter import RewriterAdapter
from ..runtime import Runtime
from ..structure import has_structure_changed
from .branch_monitor import UNLISTED_INDEX, BranchMonitor
from .code_scan import scan_pass
from .condition_recorder import ConditionRecorder
from .ir_passes import get_rule_name
from .loader import import_attribute
from .pipeline import Pipeline
from .rule_monitor import RuleMonitor
from .rule_patterns import describe_patterns


class UserPassAdapter(RewriterAdapter):
    def __init__(self, runtime: Runtime, settings: dict[str, Any]) -> None:
        sys.path += [entry for entry in settings["sys_path"] if entry not in sys.path]
        module_path = ""
        if source := settings["pickled_pass"]:
            value = pickle.loads(source)
        else:
            module, value = import_attribute(settings["module_path"], settings["attribute"])
            module_path = inspect.getfile(module)
            source = Path(module_path).read_bytes()
        self._pipeline = Pipeline(settings["attribute"], value, has_structure_changed)
        self._scan = scan_pass(value, module_path)
        self._branches = BranchMonitor(self._scan.code_objects)
        # The scan also finds the rules that a function applies.
        rule_names = {id(rule._replacement_pattern): get_rule_name(rule) for rule in self._scan.rules}
        self._rules = RuleMonitor({**rule_names, **self._pipeline.trace.rule_names})
        # A user pass has no version number, so a hash of its source is used.
        super().__init__(runtime, self._pipeline, hashlib.sha256(source).hexdigest()[:10], settings)

    def describe_target(self) -> Reply:
        operators = self._scan.list_operators()
        hints = {"operators": operators, "numbers": self._scan.list_numbers()}
        return {
            **super().describe_target(),
            "referenced_operators": operators,
            "pass_hints": json.dumps({**hints, "patterns": describe_patterns(self._scan.rules)}),
            "coverage_points": list(self._branches.points),
            "rules": list(dict.fromkeys(self._rules.rule_names.values())),
        }

    def run_fused(self, job: Job, reply: Reply) -> None:
        # Monitoring slows the pass down, which matters on a model that is large enough to be sent as a file.
        self._branches.begin_call(is_enabled=isinstance(job["model"], bytes))
        self._rules.begin_call()
        try:
            super().run_fused(job, reply)
        except ExecutionError:
            reply["fired_passes"] = self._pipeline.trace.fired_names
            raise
        finally:
            points = sorted(self._branches.reached_indices - {UNLISTED_INDEX})
            reply["pass_coverage"] = {"points": points, "rules": self._rules.counts}

    def probe_pass(self, job: Job, reply: Reply) -> None:
        self._rules.begin_call()
        try:
            with self._conditions.record_call():
                self._optimize_model(job["model"], job["disabled_passes"])
        finally:
            reply["fired_passes"] = self._pipeline.trace.fired_names
            reply["pass_coverage"] = {"rules": self._rules.counts}
            reply["condition_sites"] = list(self._conditions.hit_counts.items())
            reply["comparisons"] = self._conditions.list_comparisons()

    @functools.cached_property
    def _conditions(self) -> ConditionRecorder:
        return ConditionRecorder(self._scan.functions, self._scan.list_operators())

    def _trace_passes(self, job: Job, original: onnx.ModelProto, optimized: onnx.ModelProto) -> tuple[bool, list[str]]:
        return bool(self._pipeline.trace.fired_names), self._pipeline.trace.fired_names


create_adapter = UserPassAdapter
