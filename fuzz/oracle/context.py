"""The analyses of one program that properties and tolerance rules share, each computed at most once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ..programs import edits
from ..programs.build import CompiledProgram, compile_program
from ..programs.program import Array
from ..targets.jobs import ExecutionResult, FusedJob
from ..targets.repetition import RepetitionPlan
from .comparison import Outputs
from .envelope import FULL_RUN_COUNT, Envelope
from .execution import JobRunner
from .fixed_samples import FixedSamples, fix_random_samples
from .lowered_precision import get_precision_perturbations
from .perturbation import Perturbation
from .runtime_validity import find_misdeclared_values, validate_at_runtime
from .unique_names import has_reused_names, rename_reused_names
from .value_ranges import ValueRanges
from .verdict import Verdict


@dataclass(frozen=True)
class EvaluationOptions:
    # Report tolerated differences as failures.
    strict: bool = False
    # For a user's model. Base each element's initial tolerance on its own magnitude alone, so that most programs need
    # an envelope, and tolerate no value that exceeds the range of `Target.precision`.
    thorough: bool = False
    envelope_run_count: int = FULL_RUN_COUNT
    # Fields of the evaluated `FusedJob`.
    extra_session_config: Mapping[str, str] | None = None
    use_memory_arena: bool = False
    # For the symptom `nondeterministic`.
    repetition_plan: RepetitionPlan = field(default_factory=RepetitionPlan)
    # The causes that experiments have removed to obtain this program. No experiment is applied twice.
    removed_causes: frozenset[str] = frozenset()


# Evaluates a modified copy of the program, with the given options and disabled passes.
VariantEvaluator = Callable[[CompiledProgram, EvaluationOptions, Sequence[str]], Verdict]


class EvaluationContext:
    """One program and its unfused outputs. It is reused for fused runs with different passes disabled."""

    def __init__(
        self,
        runner: JobRunner,
        options: EvaluationOptions,
        compiled: CompiledProgram,
        unfused_outputs: Outputs,
        evaluate_variant: VariantEvaluator,
    ) -> None:
        self.runner, self.target, self.options = runner, runner.target, options
        self.compiled, self.unfused_outputs = compiled, unfused_outputs
        self.evaluate_variant = evaluate_variant
        # A user's model is not subject to the validity rules.
        self.needs_runtime_validation = compiled.is_validated
        self._envelopes: dict[tuple[tuple[str, Perturbation], ...], Envelope] = {}
        self._fired_passes: dict[tuple[str, ...], list[str]] = {}

    @property
    def inputs(self) -> dict[str, Array]:
        return self.target.select_inputs(self.compiled.program)

    @cached_property
    def effective_program(self) -> CompiledProgram:
        """The program with only the inputs that the target receives."""
        program = self.compiled.program.copy()
        program.inputs = dict(self.inputs)
        return CompiledProgram(program, self.compiled.serialized_model, self.compiled.types)

    @cached_property
    def inlined_program(self) -> CompiledProgram:
        """`effective_program` with inlined functions and unique names, so that each value can be instrumented."""
        program = self.effective_program.program
        if not program.functions and not has_reused_names(program):
            return self.effective_program
        return compile_program(rename_reused_names(edits.inline_functions(program)), strict=False)

    @cached_property
    def value_ranges(self) -> ValueRanges:
        return ValueRanges(self.runner, self.inlined_program)

    @cached_property
    def misdeclared_values(self) -> list[str]:
        return find_misdeclared_values(self.value_ranges)

    @cached_property
    def fixed_samples(self) -> FixedSamples:
        return fix_random_samples(self.effective_program)

    @cached_property
    def _precision_perturbations(self) -> dict[str, Perturbation]:
        precision = self.target.precision_dtype
        return {} if precision is None else get_precision_perturbations(self.value_ranges, precision)

    def get_envelope(self, extra_perturbations: Mapping[str, Perturbation] | None = None) -> Envelope:
        key = tuple(extra_perturbations.items()) if extra_perturbations else ()
        if key not in self._envelopes:
            perturbations = dict(self._precision_perturbations)
            for name, perturbation in key:
                perturbations[name] = perturbations.get(name, perturbation) | perturbation
            self._envelopes[key] = Envelope(self.runner, self.inlined_program, perturbations)
        return self._envelopes[key]

    def get_fired_passes(self, disabled_passes: Sequence[str]) -> list[str]:
        key = tuple(disabled_passes)
        if key not in self._fired_passes:
            self._fired_passes[key] = self.rerun_fused(disabled_passes).fired_passes
        return self._fired_passes[key]

    def validate_once(self, allow_misdeclared_shapes: bool = False) -> None:
        """Raise RejectionError if the program is invalid at runtime. This costs further runs."""
        if self.needs_runtime_validation:
            validate_at_runtime(self.value_ranges, allow_misdeclared_shapes)
            self.needs_runtime_validation = False

    def rerun_fused(
        self, disabled_passes: Sequence[str], *, return_optimized_model: bool = False, use_memory_arena: bool = False
    ) -> ExecutionResult:
        job = FusedJob(
            self.compiled.serialized_model,
            self.inputs,
            disabled_passes,
            return_optimized_model=return_optimized_model,
            use_memory_arena=use_memory_arena,
        )
        return self.runner.run_job(job)
