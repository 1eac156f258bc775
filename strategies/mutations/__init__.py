"""Mutations: edits of a graph that are written once and apply to the programs of every family.

To add one, write a function under `@register_mutation(key=..., weight=...)` and list its key in registry.py.
"""

from . import (
    attributes,
    broadcasts,
    constants,
    context,
    dtypes,
    names,
    operands,
    quantization,
    scopes,
    shapes,
    subgraphs,
    topology,
)

MUTATION_MODULES = (
    attributes,
    broadcasts,
    constants,
    context,
    dtypes,
    names,
    operands,
    quantization,
    scopes,
    shapes,
    subgraphs,
    topology,
)
