"""Mutations of the values of constants, and of how the model defines them."""

from collections.abc import Callable

import numpy as np

from ...programs import dtypes, edits
from ...programs.build import infer_types
from ...programs.program import Array, DType, Node, Program
from ..attributes import INT64_MAX
from ..builder import Builder, Value
from ..tensor_values import SPECIAL_VALUE_TRANSFORMS
from .candidates import NodeInput, get_constant_names, get_data_arrays, get_node_inputs
from .graph_edits import declare_output_ranks, insert_after, replace_operand
from .mutation import pick_candidate, register_mutation, require_applicable

INT32_MAX = 2**31 - 1
# The attributes of Constant that hold a value without a tensor, by dtype and rank.
CONSTANT_ATTRIBUTES = {
    (dtypes.FLOAT32, 0): "value_float",
    (dtypes.FLOAT32, 1): "value_floats",
    (dtypes.INT64, 0): "value_int",
    (dtypes.INT64, 1): "value_ints",
}


def _get_constant_uses(program: Program) -> list[NodeInput]:
    return [use for use in get_node_inputs(program) if use.name in program.weights and use.name not in program.inputs]


def _cast_with_saturation(array: Array, dtype: DType) -> Array:
    return np.asarray(np.clip(array, *dtypes.get_limits(dtype))).astype(dtype)


@register_mutation(key="special-values", weight=5)
def set_special_values(builder: Builder) -> None:
    """Make the values of a graph input or an initializer negative, zero, tied, large or tiny."""
    arrays = {name: array for name, array in get_data_arrays(builder.program).items() if array.dtype != dtypes.BOOL}
    input_names = [name for name in arrays if name in builder.program.inputs]
    name = pick_candidate(builder, input_names * 2 + list(arrays))
    dtype = arrays[name].dtype
    require_applicable(dtype.itemsize < 8 or dtypes.is_float(dtype), "a 64-bit integer tensor usually holds indices")
    transform = builder.pick(list(SPECIAL_VALUE_TRANSFORMS.values()))
    transformed = transform(builder.rng, arrays[name].astype(float))
    edits.set_tensor_value(builder.program, name, _cast_with_saturation(transformed, dtype))


def _replace_scalar(builder: Builder, get_replacements: Callable[[Array], tuple[Array, ...]]) -> None:
    """Replace one use of a one-element constant by one of the values that `get_replacements` derives from it."""
    arrays = get_data_arrays(builder.program)
    uses = [use for use in _get_constant_uses(builder.program) if use.name in arrays and arrays[use.name].size == 1]
    node, input_index, name = pick_candidate(builder, uses)
    scalar = arrays[name]
    require_applicable(scalar.dtype != dtypes.BOOL, "the constant is a boolean")
    replacement = builder.pick(get_replacements(scalar.astype(float)))
    replace_operand(builder, node, input_index, _cast_with_saturation(replacement, scalar.dtype))


@register_mutation(key="another-constant", weight=4)
def change_scalar(builder: Builder) -> None:
    """Change a scalar constant, to find passes that assume its value."""
    _replace_scalar(builder, lambda x: (x + 2, x + 1, x * 2, -x, x * 0, x * 0 + 1, x / 2))


@register_mutation(key="nearly-the-constant", weight=4)
def perturb_scalar(builder: Builder) -> None:
    """Change a scalar constant slightly, to find passes that compare it with a loose tolerance."""
    _replace_scalar(builder, lambda x: (x * 1.01, x * 1.0005, x + 1e-9) if x.all() else (x + 1e-9, x + 5e-4))


def _draw_changed_index_constant(builder: Builder) -> tuple[NodeInput, Array]:
    """Return one use of an int64 constant, and a copy of the constant with one element drawn again."""
    weights = builder.program.weights
    uses = [use for use in _get_constant_uses(builder.program) if weights[use.name].dtype == dtypes.INT64]
    use = pick_candidate(builder, uses)
    array = weights[use.name].copy()
    element_index = pick_candidate(builder, range(array.size))
    element = int(array.flat[element_index])
    replacements = [0, -1, 1]
    if abs(element) <= INT32_MAX:
        replacements += [element + 1, element - 1, -element]
    # Slice clamps its `starts` and `ends`, so any value is valid there.
    if use.node.op == "Slice" and use.input_index < 3:
        replacements += [INT64_MAX, -INT64_MAX, INT32_MAX]
    array.flat[element_index] = builder.pick(replacements)
    return use, array


@register_mutation(key="another-index", weight=3)
def change_index(builder: Builder) -> None:
    """Make an axis, bound, step, pad or target size negative, zero, off by one, or extreme."""
    use, array = _draw_changed_index_constant(builder)
    replace_operand(builder, use.node, use.input_index, array)


@register_mutation(key="overridden-index", weight=4)
def override_index(builder: Builder) -> None:
    """Override an int64 initializer by a graph input with a different value."""
    use, override = _draw_changed_index_constant(builder)
    program = builder.program
    default = program.weights[use.name]
    if default.size > 1:
        # For `pads`, the rotation exchanges the two sides of each axis, which preserves the output shape.
        override = builder.pick((override, np.roll(default, default.size // 2)))
    require_applicable((override != default).any(), "the override equals the default")
    # ONNX infers shapes from the default, so the override must give the same shapes.
    expected_types = builder.types
    overridden = program.copy()
    overridden.weights[use.name] = override
    require_applicable(infer_types(overridden)[1] == expected_types, "the override changes an inferred shape")
    program.inputs[use.name] = override


@register_mutation(key="fed-constant", weight=6)
def convert_constant_to_input(builder: Builder) -> None:
    """Replace an initializer by a graph input with the same value."""
    program = builder.program
    name = pick_candidate(builder, get_constant_names(program))
    declare_output_ranks(builder)
    array = program.inputs[name] = program.weights.pop(name)
    # If the operand has a producer, a pass that moves the operand must also move the edge from that producer.
    if array.dtype in (dtypes.FLOAT32, dtypes.INT64) and builder.one_in(3):
        program.inputs[name] = np.asarray(-array)
        insert_after(builder, name, builder.Neg)


@register_mutation(key="overridden-constant", weight=3)
def override_constant(builder: Builder) -> None:
    """Override a data initializer by a graph input with a different value."""
    program = builder.program
    name = pick_candidate(builder, [name for name in get_data_arrays(program) if name not in program.inputs])
    default = program.weights[name]
    require_applicable(dtypes.is_native(default.dtype), "a graph input must have a NumPy dtype")
    if default.dtype == dtypes.BOOL:
        program.inputs[name] = np.asarray(~default)
    else:
        override = np.where(default == 0, 1, default.astype(float) * 1.5)
        program.inputs[name] = _cast_with_saturation(override, default.dtype)


@register_mutation(key="constant-node", weight=1)
def convert_to_constant_nodes(builder: Builder) -> None:
    """Replace one initializer, or all of them, by Constant nodes."""
    names = get_constant_names(builder.program)
    if not builder.one_in(2):
        names = [pick_candidate(builder, names)]
    for name in names:
        array = builder.program.weights.pop(name)
        key = CONSTANT_ATTRIBUTES.get((array.dtype, array.ndim))
        if key and array.size and builder.opset >= 13 and builder.one_in(3):
            attributes = {key: array.tolist()}
        else:
            attributes = {"value": array}
        builder.program.nodes.insert(0, Node("Constant", [], [name], attributes))


@register_mutation(key="typed-storage", weight=1)
def use_typed_storage(builder: Builder) -> None:
    """Store initializers in typed fields such as `float_data`, as `make_tensor` does, instead of in `raw_data`."""
    require_applicable(builder.program.uses_raw_data and builder.program.weights, "no initializer uses raw_data")
    builder.program.uses_raw_data = False


@register_mutation(key="computed-constant", weight=1)
def insert_node_after_constant(builder: Builder) -> None:
    """Pass an initializer through a no-op, so that it is a constant only after folding."""
    name = pick_candidate(builder, get_constant_names(builder.program))
    declare_output_ranks(builder)
    no_ops: list[Callable[[Value], Value]] = [
        builder.Identity,
        lambda x: builder.cast(x, x.dtype),
        lambda x: builder.Reshape(x, builder.constant(x.shape, int)),
    ]
    insert_after(builder, name, builder.pick(no_ops))


@register_mutation(key="shared-weight", weight=2)
def share_weight(builder: Builder) -> None:
    """Give an initializer a second use: a copy of its consumer on other data, an Add, or a graph output."""
    node, input_index, name = pick_candidate(builder, _get_constant_uses(builder.program))
    if input_index == 0 or node.get_subgraphs() or builder.one_in(3):
        weight = builder[name]
        builder.output(weight if builder.one_in(3) else weight + builder.input([], weight.dtype))
        return
    data = builder[node.inputs[0]]
    duplicate = node.copy()
    duplicate.inputs[0] = builder.input(data.shape, data.dtype).name
    duplicate.outputs = [builder.generate_name("t") for _ in node.outputs]
    builder.program.nodes.append(duplicate)
    builder.output(builder[duplicate.outputs[0]])
