"""Renders repro.py, which tests one finding without fusefuzz."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..programs.operators import RANDOM
from ..records.finding import Finding
from ..records.reasons import Symptom
from ..records.target_name import is_command
from ..targets import standalone
from ..targets.jobs import DEFAULT_TIMEOUT_SECONDS, MIN_PROVIDER_TIMEOUT_SECONDS, USER_MODEL_TIMEOUT_SECONDS
from ..targets.registry import get_target_spec
from ..targets.repetition import PRECEDING_MODEL_NAME, RepetitionPlan
from ..targets.spec import TargetSpec
from .render import render_template

# The script measures wall time, so a default timeout gets a margin for a loaded machine.
DEFAULT_TIMEOUT_FACTOR = 2
# The detail of a `randomness-lost` finding that counting operators has revealed, and the distributions may not.
RANDOM_OPERATOR_COUNT_PATTERN = re.compile(r"the outputs depend on (\d+) random operators")
# The modules that `user_pass.pipeline` needs, in the order of their dependencies.
PIPELINE_DEPENDENCIES = ("user_pass.loader", "user_pass.functions", "user_pass.pass_trace", "user_pass.ir_passes")
# The embedded modules share one namespace, and the script itself starts with the import from __future__.
INTERNAL_IMPORT_PATTERN = re.compile(r"^from (\.\w+|__future__) import (\([^)]*\)|.*)\n", re.MULTILINE)
MODEL_CHECK_SYMPTOMS = (Symptom.WRONG_INTERFACE, Symptom.INVALID_MODEL, Symptom.NONDETERMINISTIC)


def render_repro_script(finding: Finding, finding_directory: Path, sequence_names: Sequence[str] = ()) -> bytes:
    spec = get_target_spec(finding.target)
    count_match = RANDOM_OPERATOR_COUNT_PATTERN.match(finding.detail)
    module_path = "" if is_command(finding.target) else finding.target.rpartition(":")[0]
    is_file = module_path.endswith(".py")
    library = Path(finding.provider_library or "")
    return render_template(
        "repro.py",
        finding=finding,
        spec=spec,
        is_command=is_command(finding.target),
        embedded_sources=[_read_source(module) for module in _select_embedded_modules(finding, spec)],
        sequence_source=_read_source("sequence_feed") if sequence_names else "",
        sequence_names=list(sequence_names),
        plan=_select_plan(finding),
        preceding_model_pattern=PRECEDING_MODEL_NAME.format("*"),
        timeout_seconds=_select_timeout_seconds(finding),
        random_operators=sorted(RANDOM),
        random_operator_count=int(count_match[1]) if count_match else 0,
        pass_name=f"{Path(module_path).name}:{finding.target_label}" if is_file else finding.target,
        library_locations=[list_file_locations(Path(path), finding_directory) for path in finding.custom_op_libraries],
        provider_locations=list_file_locations(library, finding_directory) if library.is_absolute() else [],
        pass_locations=list_file_locations(Path(module_path), finding_directory) if is_file else [],
    )


def list_file_locations(file_path: Path, finding_directory: Path) -> list[tuple[str, str]]:
    """Return where the script looks for a user pass or a library, each as the code of a base and a relative path."""
    file_path, finding_directory, working_directory = file_path.resolve(), finding_directory.resolve(), Path.cwd()
    is_in_checkout = file_path.is_relative_to(working_directory)
    relative_path = file_path.relative_to(working_directory).as_posix() if is_in_checkout else file_path.name
    locations = [("os.getcwd()", relative_path)]
    # Windows has no relative path between two drives.
    if file_path.drive == finding_directory.drive:
        # A finding inside the checkout is copied with it, and then identifies the copy wherever the script is run.
        is_copied = finding_directory.is_relative_to(working_directory) or not is_in_checkout
        location = ("DIRECTORY", Path(os.path.relpath(file_path, finding_directory)).as_posix())
        locations.insert(0 if is_copied else 1, location)
    return locations


def _select_embedded_modules(finding: Finding, spec: TargetSpec) -> list[str]:
    modules = [spec.calls_module] if spec.calls_module else []
    if spec.is_user_pass and not is_command(finding.target):
        modules = [*PIPELINE_DEPENDENCIES, *modules]
    if finding.symptom in MODEL_CHECK_SYMPTOMS and not spec.is_runtime:
        modules.append("model_checks")
    if finding.precision and not spec.is_runtime:
        modules.append("interface_casts")
    if finding.provider_library:
        modules.append("provider")
    if finding.symptom == Symptom.RANDOMNESS_LOST:
        modules.append("randomness")
    return modules


def _read_source(module: str) -> str:
    path = Path(standalone.__file__).parent.joinpath(*module.split(".")).with_suffix(".py")
    return INTERNAL_IMPORT_PATTERN.sub("", path.read_text(encoding="utf-8"))


def _select_plan(finding: Finding) -> RepetitionPlan:
    if finding.symptom == Symptom.NONDETERMINISTIC:
        return RepetitionPlan()
    # Only the second run of a process has the exact timeout.
    return replace(RepetitionPlan(), max_run_count=2 if finding.symptom == Symptom.HANG else 1, max_failure_count=1)


def _select_timeout_seconds(finding: Finding) -> float | None:
    if finding.symptom not in (Symptom.HANG, Symptom.NONDETERMINISTIC):
        return None
    default_seconds = USER_MODEL_TIMEOUT_SECONDS if finding.is_from_user_model else DEFAULT_TIMEOUT_SECONDS
    if finding.provider:
        default_seconds = max(default_seconds, MIN_PROVIDER_TIMEOUT_SECONDS)
    return finding.timeout or DEFAULT_TIMEOUT_FACTOR * default_seconds
