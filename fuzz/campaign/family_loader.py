"""Resolves --family and --around to families."""

import contextlib
import zlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import onnx

from ..oracle.execution import JobRunner
from ..oracle.value_ranges import observe_values
from ..programs import model_io
from ..programs.build import compile_program
from ..programs.errors import RejectionError, UsageError, create_unknown_name_error
from ..programs.program import Program
from ..reports.readers import list_finding_directories, read_finding
from ..strategies.family import Family
from ..strategies.generation import GeneratedProgram
from ..strategies.model_partitions import cut_partitions
from ..strategies.program_seed import ProgramSeed
from ..strategies.registry import FAMILIES
from ..strategies.seed_models import (
    create_model_family,
    create_partition_family,
    read_seed_program,
    serialize_partition,
)
from ..targets.embedded_file import EmbeddedFile, get_local_path
from ..targets.executor import Executor
from ..targets.jobs import ExecutionLimits, UnfusedJob
from ..targets.standalone.user_pass.loader import import_attribute
from ..targets.target import Target

# Partitioning holds the weights and every intermediate value in memory, in two processes.
MAX_SEED_MODEL_BYTES = 256 << 20
MAX_SEED_MODEL_NODES = 10_000
# Copies of a larger model would give only a few programs per second, so it is cut into partitions.
MAX_WHOLE_MODEL_BYTES = 256 << 10
MAX_WHOLE_MODEL_NODES = 150
# The start of a seed model's family name, which is stored in program seeds.
SEED_MODEL_PREFIX = "around-"


@dataclass(frozen=True)
class FamilySpec:
    """A picklable reference to a family: a built-in name, `file.py:name`, `module:name`, or a seed model."""

    name: str
    file: EmbeddedFile | None = None
    is_seed_model: bool = False
    # If true, `file` holds the serialized partitions of the seed model, as the elements of a string tensor.
    is_partitioned: bool = False

    @classmethod
    def from_name(cls, name: str) -> FamilySpec:
        module_path = name.rpartition(":")[0]
        if not module_path and name not in FAMILIES:
            raise create_unknown_name_error("family", name, FAMILIES)
        return cls(name, EmbeddedFile.read(module_path) if module_path.endswith(".py") else None)

    @classmethod
    def from_seed_model(cls, path: Path, name: str) -> FamilySpec:
        model = model_io.read_model(path)
        size_bytes, node_count = model_io.get_size_on_disk(model, path), len(model.graph.node)
        if size_bytes > MAX_SEED_MODEL_BYTES or node_count > MAX_SEED_MODEL_NODES:
            raise UsageError(
                f"--around {path}: the model exceeds the limit of {MAX_SEED_MODEL_NODES} nodes and "
                f"{MAX_SEED_MODEL_BYTES >> 20} MB. Use a small model that contains the pattern."
            )
        onnx.load_external_data_for_model(model, str(path.parent))
        program = read_seed_program(model)
        if _is_usable_whole(program):
            return cls(SEED_MODEL_PREFIX + name, EmbeddedFile(path, model.SerializeToString()), is_seed_model=True)
        partitions = onnx.TensorProto(string_data=map(serialize_partition, _partition_model(path, program)))
        file = EmbeddedFile(path, partitions.SerializeToString())
        return cls(SEED_MODEL_PREFIX + name, file, is_seed_model=True, is_partitioned=True)


def create_family_specs(names: Iterable[str], seed_model_paths: Iterable[Path]) -> tuple[FamilySpec, ...]:
    """Return distinct specs with distinct names. A path is a model, or a directory of findings."""
    specs = [FamilySpec.from_name(name) for name in names]
    specs += [spec for path in seed_model_paths for spec in _read_seed_models(path)]
    name_counts = Counter(spec.name for spec in set(specs))
    by_unique_name = {}
    for spec in dict.fromkeys(specs):
        # Most exported models are named model.onnx.
        suffix = f"-{zlib.crc32(spec.file.content):08x}" if spec.file and name_counts[spec.name] > 1 else ""
        by_unique_name[spec.name + suffix] = spec
    return tuple(replace(spec, name=name) for name, spec in by_unique_name.items())


def load_families(specs: tuple[FamilySpec, ...]) -> dict[str, Family]:
    """Return the families by name, or all built-in families if `specs` is empty."""
    families: dict[str, Family] = {}
    for family in map(load_family, specs):
        if families.setdefault(family.name, family) is not family:
            raise UsageError(f"Two families are named {family.name}. Rename one of them.")
    return families or FAMILIES


@cache
def load_family(spec: FamilySpec) -> Family:
    if spec.is_seed_model:
        assert spec.file
        if spec.is_partitioned:
            return create_partition_family(spec.name, onnx.TensorProto.FromString(spec.file.content).string_data)
        return create_model_family(spec.name, onnx.ModelProto.FromString(spec.file.content))
    module_path, _, attribute = spec.name.rpartition(":")
    if not module_path:
        return FAMILIES[spec.name]
    try:
        _, family = import_attribute(str(get_local_path(spec.file)) if spec.file else module_path, attribute)
    except (Exception, SystemExit) as error:
        raise UsageError(f"Cannot import the family {spec.name}: {type(error).__name__}: {error}") from None
    if not isinstance(family, Family):
        raise UsageError(f"{spec.name} is not a family. Decorate the function with @fusefuzz.family().")
    return family


def regenerate_program(seed_text: str, specs: tuple[FamilySpec, ...]) -> GeneratedProgram:
    seed = ProgramSeed.parse(seed_text)
    family = load_families(specs).get(seed.family)
    if not family:
        raise UsageError(
            f"This seed belongs to the family {seed.family}. Use the same --family or --around as its campaign."
        )
    return seed.regenerate(family)


def _read_seed_models(path: Path) -> list[FamilySpec]:
    if not path.is_dir():
        return [FamilySpec.from_seed_model(path, path.stem)]
    directories = sorted(list_finding_directories(path))
    if not directories:
        raise UsageError(f"--around {path}: the campaign directory contains no findings to use as seed models.")
    return [
        FamilySpec.from_seed_model(directory / "model.onnx", read_finding(directory).id) for directory in directories
    ]


def _is_usable_whole(program: Program) -> bool:
    """Return whether `program` is valid, and so small that every generated program can be a copy of it."""
    size_bytes = sum(value.nbytes for value in program.get_inputs_and_weights().values())
    if size_bytes > MAX_WHOLE_MODEL_BYTES or len(program.nodes) > MAX_WHOLE_MODEL_NODES:
        return False
    try:
        compile_program(program)
    except RejectionError:
        return False
    return True


def _partition_model(path: Path, program: Program) -> list[Program]:
    """Run `program` once on onnxruntime to learn the type and shape of each value, and cut it into partitions."""
    names = [name for node in program.nodes for name in node.outputs if name]
    with contextlib.closing(Executor(Target())) as executor:
        runner = JobRunner(executor, ExecutionLimits.for_user_model(MAX_SEED_MODEL_BYTES))
        result = observe_values(runner, program, {}, names, UnfusedJob)
    if result.error:
        raise UsageError(f"--around {path}: onnxruntime cannot run the model on generated inputs: {result.message}")
    partitions = cut_partitions(program, result.outputs)
    if not partitions:
        raise UsageError(f"--around {path}: the model is not a valid program, and neither is any part of it.")
    return partitions
