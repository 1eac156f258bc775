"""Mutations of element types."""

import numpy as np

from ...programs import dtypes, edits, operators
from ..builder import Builder
from .candidates import get_data_arrays, get_data_node_inputs
from .graph_edits import insert_after
from .mutation import pick_candidate, register_mutation, require_applicable

# onnxruntime's CPU provider runs the unfused side of every target. It has only float32 kernels for these operators,
# and runs float16 by inserting Casts.
FLOAT32_ONLY_OPERATORS = {
    "Conv",
    "ConvTranspose",
    "AveragePool",
    "GlobalAveragePool",
    "GlobalMaxPool",
    "Erf",
    "Gelu",
    "Resize",
    "Elu",
    "HardSigmoid",
    "HardSwish",
    "Selu",
    "Softplus",
    "Softsign",
    "Mish",
    "InstanceNormalization",
    "Hardmax",
    "QuantizeLinear",
    "DequantizeLinear",
    "ThresholdedRelu",
    "Celu",
    "Attention",
}
ANY_DTYPE_OPERATORS = operators.DATA_MOVEMENT - {"Pad", "Trilu"}
INTEGER_DTYPES = ("int32", "int64", "int32", "int64", "int8", "uint8", "uint32", "int16", "uint64")
# The first is not representable in float32, and the second is not representable in int32.
LARGE_INTEGER_OFFSETS = (2**24 + 1, 2**32 + 1)
# Adding this to a value near 1 changes it in float64 but not in float32.
FLOAT64_ONLY_OFFSET = 1e-9


def _replace_float32(builder: Builder, dtype_name: str) -> None:
    """Convert every float32 tensor to `dtype_name`, except the operands whose type the schema fixes."""
    program = builder.program
    dtype = np.dtype(dtype_name)
    has_kernels = dtype == dtypes.FLOAT16 or not any(
        node.op in FLOAT32_ONLY_OPERATORS for node in program.list_all_nodes()
    )
    require_applicable(has_kernels, "an operator has only a float32 kernel")
    has_float32 = any(tensor_type.dtype == dtypes.FLOAT32 for tensor_type in builder.types.values())
    require_applicable(has_float32, "the program has no float32 tensor")
    require_applicable(not program.functions, "the body of a local function cannot be converted")
    edits.convert_dtype(program, dtypes.FLOAT32, dtype, edits.get_fixed_type_operands(program))


@register_mutation(key="another-float", weight=5)
def change_float_dtype(builder: Builder) -> None:
    """Convert the program to float64 or float16."""
    _replace_float32(builder, builder.pick(("float64", "float16")))


@register_mutation(key="finer-than-float", weight=2)
def perturb_float64_scalar(builder: Builder) -> None:
    """Convert the program to float64, and change a scalar by less than float32 can represent."""
    _replace_float32(builder, "float64")
    weights = builder.program.weights
    names = [name for name, array in weights.items() if array.dtype == dtypes.FLOAT64 and array.size == 1]
    name = pick_candidate(builder, names)
    edits.set_tensor_value(builder.program, name, weights[name] + FLOAT64_ONLY_OFFSET)


@register_mutation(key="integers", weight=4)
def convert_to_integers(builder: Builder) -> None:
    """Convert the program to an integer type. With 64 bits, one tensor may get values that need all of them."""
    program = builder.program
    converted_names = {
        name for name, array in program.get_inputs_and_weights().items() if array.dtype == dtypes.FLOAT32
    }
    _replace_float32(builder, builder.pick(INTEGER_DTYPES))
    arrays = get_data_arrays(program)
    names_64_bit = [name for name, array in arrays.items() if name in converted_names and array.itemsize == 8]
    if names_64_bit and builder.one_in(3):
        name = builder.pick(names_64_bit)
        edits.set_tensor_value(program, name, arrays[name] + builder.pick(LARGE_INTEGER_OFFSETS))


@register_mutation(key="strings-or-flags", weight=3)
def convert_to_strings_or_booleans(builder: Builder) -> None:
    """Convert a program of data movement operators to strings or booleans."""
    program = builder.program
    for node in program.list_all_nodes():
        # Families add these two only to give a pattern a producer or a consumer.
        if node.op in ("Neg", "Abs"):
            node.op = "Identity"
        require_applicable(node.op in ANY_DTYPE_OPERATORS or node.get_subgraphs(), "an operator needs numeric inputs")
    uses_booleans = builder.one_in(2)
    for name, array in program.get_inputs_and_weights().items():
        if array.dtype == dtypes.FLOAT32:
            converted = array > 0 if uses_booleans else np.asarray(array.round(1)).astype("U8").astype(object)
            edits.set_tensor_value(program, name, converted)


@register_mutation(key="narrow-indices", weight=1)
def convert_indices_to_int32(builder: Builder) -> None:
    """Convert the indices, bounds and axes of one node to int32."""
    program = builder.program
    nodes = [node for node in program.nodes if node.op in ("Slice", "Gather", "GatherElements", "Pad")]
    node = pick_candidate(builder, nodes)
    arrays = program.get_inputs_and_weights()
    limits = np.iinfo(np.int32)
    # Of Pad's inputs, only `axes` may be int32.
    first_index = 3 if node.op == "Pad" else 1
    for name in node.inputs[first_index:]:
        if name in arrays:
            clipped = np.asarray(np.clip(arrays[name], limits.min, limits.max))
            edits.set_tensor_value(program, name, clipped.astype(np.int32))


@register_mutation(key="mixed-precision", weight=2)
def insert_casts(builder: Builder) -> None:
    """Store an input or initializer in another dtype and cast it, or cast an intermediate to another dtype and back."""
    program = builder.program
    uses = [use for use in get_data_node_inputs(program) if builder[use.name].dtype == dtypes.FLOAT32]
    node, input_index, name = pick_candidate(builder, uses)
    dtype = np.dtype(builder.pick(("float16", "float64", "int32")))
    arrays = program.get_inputs_and_weights()
    if name in arrays:
        edits.set_tensor_value(program, name, arrays[name].astype(dtype))
        insert_after(builder, name, lambda x: builder.cast(x, dtypes.FLOAT32))
    else:
        node.inputs[input_index] = builder.cast(builder.cast(builder[name], dtype), dtypes.FLOAT32).name
