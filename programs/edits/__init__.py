"""In-place edits of a program, and the queries that they need. Mutations, the oracle and the reducer share them.

An edit that does not apply raises NotApplicableError. It may have changed the program by then, so edit a copy.
"""

from collections.abc import Callable

from ..program import Program
from .dataflow import (
    generate_unique_names,
    get_dependent_values,
    get_value_names,
    remove_dead_code,
    rename_values,
    replace_uses,
    sort_nodes,
)
from .nodes import bind_first_iteration, change_operator, convert_opset, inline_functions, insert_io_casts
from .tensors import (
    add_constant,
    convert_dtype,
    get_data_tensors,
    get_fixed_type_operands,
    get_shape_operands,
    resize_dimension,
    set_tensor_value,
)

__all__ = [
    "Edit",
    "add_constant",
    "bind_first_iteration",
    "change_operator",
    "convert_dtype",
    "convert_opset",
    "generate_unique_names",
    "get_data_tensors",
    "get_dependent_values",
    "get_fixed_type_operands",
    "get_shape_operands",
    "get_value_names",
    "inline_functions",
    "insert_io_casts",
    "remove_dead_code",
    "rename_values",
    "replace_uses",
    "resize_dimension",
    "set_tensor_value",
    "sort_nodes",
]

# Modifies its argument. The return value is ignored.
Edit = Callable[[Program], object]
