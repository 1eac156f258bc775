"""Appends nodes with generated names to a program that is being instrumented."""

from typing import Any

import numpy as np

from ...programs import dtypes, edits
from ...programs.program import DType, Node, Program


class NodeBuilder:
    """Appends nodes to `nodes`, and adds their constants to `program`. Each `add_` method returns the result's name."""

    def __init__(self, program: Program, name_prefix: str) -> None:
        self.nodes: list[Node] = []
        self.program = program
        self._unique_names = edits.generate_unique_names(program, name_prefix)

    def create_name(self) -> str:
        return next(self._unique_names)

    def add_node(self, op: str, *inputs: str, **attrs: Any) -> str:
        output_name = self.create_name()
        self.nodes.append(Node(op, list(inputs), [output_name], attrs))
        return output_name

    def add_cast(self, name: str, dtype: DType) -> str:
        return self.add_node("Cast", name, to=dtypes.to_onnx_type(dtype))

    def add_constant(self, value: float, dtype: DType) -> str:
        name = self.create_name()
        self.program.weights[name] = np.array(value, dtype)
        return name
