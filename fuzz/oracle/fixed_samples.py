"""Replaces random operators with samples that are model inputs, so that both sides compute on equal values."""

import math
from collections.abc import Callable, Container
from typing import NamedTuple

import numpy as np

from ..programs import dtypes, edits
from ..programs.build import CompiledProgram, Types, compile_program, infer_types
from ..programs.operators import RANDOM
from ..programs.program import Array, DType, Node, Program
from ..programs.random_operators import find_random_nodes, has_random_function
from .perturbation.nodes import NodeBuilder
from .perturbation.noise import SEED_LIMIT, SEED_MULTIPLIER

# A result of unknown size repeats this many samples. A prime is no multiple of the length of a row.
SAMPLE_POOL_SIZE = 4099
RANGE_OPSET = 11
DEFAULT_DROPOUT_RATIO = 0.5

Distribution = Callable[[np.random.Generator, tuple[int, ...]], Array]


class FixedSamples(NamedTuple):
    compiled: CompiledProgram
    # For each random operator, the inputs that replace it.
    input_names: list[list[str]]


def fix_random_samples(compiled: CompiledProgram, seed: int = 0) -> FixedSamples:
    """Return an equivalent of one run of `compiled`. A node in a loop gets the same samples in each iteration."""
    program, types = _expose_random_nodes(compiled)
    builder, random_nodes = _SampleBuilder(program, types, seed), set(find_random_nodes(program))
    for graph in program.get_graphs():
        builder.nodes = []
        for node in graph.nodes:
            if node in random_nodes:
                builder.replace_node(node)
            else:
                builder.nodes.append(node)
        graph.nodes = builder.nodes
    return FixedSamples(compile_program(program, strict=False), builder.input_names)


def add_random_seeds(compiled: CompiledProgram, operators: Container[str] = (*RANDOM, "Dropout")) -> CompiledProgram:
    """Return `compiled` with a seed on each random operator, so that onnxruntime's first run is reproducible."""
    program = _expose_random_nodes(compiled)[0]
    unseeded_nodes = [node for node in find_random_nodes(program) if node.op in operators and "seed" not in node.attrs]
    for index, node in enumerate(unseeded_nodes, 1):
        seed = index * SEED_MULTIPLIER % SEED_LIMIT
        node.attrs["seed"] = seed if node.op == "Dropout" else float(seed)
    return compile_program(program, strict=False) if unseeded_nodes else compiled


def _expose_random_nodes(compiled: CompiledProgram) -> tuple[Program, Types]:
    """Return a copy in which no function contains a random operator."""
    if not has_random_function(compiled.program):
        return compiled.program.copy(), compiled.types
    program = edits.inline_functions(compiled.program.copy())
    return program, infer_types(program)[1]


class _SampleBuilder(NodeBuilder):
    def __init__(self, program: Program, types: Types, seed: int) -> None:
        super().__init__(program, "samples")
        self._types, self._rng = types, np.random.default_rng(seed)
        self.input_names: list[list[str]] = []

    def replace_node(self, node: Node) -> None:
        add_results = {
            "Bernoulli": self._add_bernoulli,
            "Multinomial": self._add_multinomial,
            "Dropout": self._add_dropout,
        }.get(node.op, self._add_continuous)
        self.input_names.append([])
        for result, name in zip(add_results(node), node.outputs):
            if name:
                self.nodes.append(Node("Identity", [result], [name]))

    def _add_continuous(self, node: Node) -> list[str]:
        attrs, like = node.attrs, node.get_input(0)

        def draw_samples(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
            if "Normal" in node.op:
                return np.asarray(attrs.get("mean", 0.0) + attrs.get("scale", 1.0) * rng.standard_normal(shape))
            low, high = attrs.get("low", 0.0), attrs.get("high", 1.0)
            return np.asarray(low + (high - low) * rng.random(shape))

        samples = self._add_samples_like(like, draw_samples) if like else self._add_input(attrs["shape"], draw_samples)
        return [self.add_cast(samples, self._get_result_dtype(node))]

    def _add_bernoulli(self, node: Node) -> list[str]:
        samples = self._add_samples_like(node.inputs[0], np.random.Generator.random)
        is_one = self.add_node("Less", samples, self.add_cast(node.inputs[0], dtypes.FLOAT32))
        return [self.add_cast(is_one, self._get_result_dtype(node))]

    def _add_multinomial(self, node: Node) -> list[str]:
        """The index of the largest logit plus Gumbel noise has the categorical distribution of the logits."""
        logits, columns = self.add_cast(node.inputs[0], dtypes.FLOAT32), []
        for _ in range(node.attrs.get("sample_size", 1)):
            noise = self._add_samples_like(node.inputs[0], lambda rng, shape: rng.gumbel(size=shape))
            columns.append(self.add_node("ArgMax", self.add_node("Add", logits, noise), axis=1))
        dtype = dtypes.from_onnx_type(node.attrs["dtype"]) if "dtype" in node.attrs else np.dtype("int32")
        return [self.add_cast(self.add_node("Concat", *columns, axis=1), dtype)]

    def _add_dropout(self, node: Node) -> list[str]:
        data, ratio, training_mode = node.inputs
        ratio = (
            self.add_cast(ratio, dtypes.FLOAT32) if ratio else self.add_constant(DEFAULT_DROPOUT_RATIO, dtypes.FLOAT32)
        )
        ratio = self.add_node("Mul", ratio, self.add_cast(training_mode, dtypes.FLOAT32))
        mask = self.add_node("GreaterOrEqual", self._add_samples_like(data, np.random.Generator.random), ratio)
        kept_fraction = self.add_node("Sub", self.add_constant(1, dtypes.FLOAT32), ratio)
        factor = self.add_node("Div", self.add_cast(mask, dtypes.FLOAT32), kept_fraction)
        return [self.add_node("Mul", data, self.add_cast(factor, self._get_result_dtype(node))), mask]

    def _get_result_dtype(self, node: Node) -> DType:
        if "dtype" in node.attrs:
            return dtypes.from_onnx_type(node.attrs["dtype"])
        return self._types[node.inputs[0]].dtype if node.get_input(0) in self._types else dtypes.FLOAT32

    def _add_samples_like(self, like: str, distribution: Distribution) -> str:
        shape = self._types[like].shape if like in self._types else None
        if shape is not None and math.prod(shape) <= SAMPLE_POOL_SIZE:
            return self._add_input(shape, distribution)
        add_node, pool = self.add_node, self._add_input((SAMPLE_POOL_SIZE,), distribution)
        zero, one, pool_size = (self.add_constant(value, dtypes.INT64) for value in (0, 1, SAMPLE_POOL_SIZE))
        if self.program.opset < RANGE_OPSET:
            return add_node("Expand", add_node("Gather", pool, zero), add_node("Shape", like))
        indices = add_node("Mod", add_node("Range", zero, add_node("Size", like), one), pool_size)
        return add_node("Reshape", add_node("Gather", pool, indices), add_node("Shape", like))

    def _add_input(self, shape: tuple[int, ...], distribution: Distribution) -> str:
        name = self.create_name()
        self.program.inputs[name] = np.asarray(distribution(self._rng, tuple(shape)), dtypes.FLOAT32)
        self.input_names[-1].append(name)
        return name
