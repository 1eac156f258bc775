"""Programs in 16-bit floats."""

from ...programs import dtypes
from ...programs.program import DType
from ..builder import Builder, Shape, Value
from ..family import family
from ..layers.registry import ALL_LAYERS, add_random_layer, select_layers
from .activations import ACTIVATIONS

# onnxruntime 1.32.0 has no bfloat16 arithmetic kernels. These rare programs test builds that do.
NATIVE_BFLOAT16_ONE_IN = 16

WEIGHTED_LAYERS = select_layers("conv", "conv", "matmul", "batch-norm", "layer-norm", "binary")
CONSUMER_LAYER_GROUPS = (
    select_layers("activation"),
    select_layers("batch-norm", "binary", "clip", "transpose", "pool"),
    ALL_LAYERS,
)


def round_to_dtype(builder: Builder, x: Value, dtype: DType) -> Value:
    """Cast `x` to `dtype` and back to float32."""
    return builder.cast(builder.cast(x, dtype), dtypes.FLOAT32)


def add_low_precision_activation(
    builder: Builder,
    activation_name: str,
    shape: Shape,
    parameter: float,
    dtype: DType = dtypes.BFLOAT16,
    *,
    is_gradient: bool = False,
    decompose: bool = False,
    is_native: bool = False,
) -> Value:
    """Add an activation of a new input x or, with `is_gradient`, its backward pass: output_gradient * f'(x).

    With `is_native` the arithmetic is in `dtype`. Otherwise it is in float32, on values that are rounded to `dtype`.
    """
    activation = ACTIVATIONS[activation_name]
    inputs = [builder.input(shape, within=activation.input_range) for _ in range(2 if is_gradient else 1)]
    if is_gradient and not is_native:
        x_array, gradient_array = (builder.program.inputs[value.name].astype(dtype).astype(float) for value in inputs)
        expected = gradient_array * activation.compute_derivative(x_array, parameter)
        builder.program.expected_outputs = [expected.astype(dtype)]
    inputs = [builder.cast(value, dtype) if is_native else round_to_dtype(builder, value, dtype) for value in inputs]
    builder.float_dtype = dtype if is_native else dtypes.FLOAT32
    if is_gradient:
        x, output_gradient = inputs
        y = output_gradient * activation.build_derivative(builder, x, parameter)
    else:
        y = activation.build(builder, inputs[0], parameter, decompose)
    return builder.cast(y, dtypes.FLOAT32) if is_native else round_to_dtype(builder, y, dtype)


@family(
    "QuickGeluFusion",
    "GeluFusionL1",
    "GeluFusionL2",
    "ConstantSharing",
    name="bf16-act",
    since=13,
    reference=True,
    composes=False,
    weight=0.5,
)
def build_low_precision_activation(builder: Builder) -> Value:
    """An activation or its gradient, in bfloat16 or float16."""
    activation_name = builder.pick(list(ACTIVATIONS))
    shape = builder.pick(([2, 4, 3, 5], [11, 17])) if builder.one_in(3) else builder.sizes(builder.integer(1, 4))
    dtype = builder.pick((dtypes.BFLOAT16, dtypes.FLOAT16))
    is_native = builder.one_in(2 if dtype == dtypes.FLOAT16 else NATIVE_BFLOAT16_ONE_IN)
    parameter = builder.pick(ACTIVATIONS[activation_name].parameters)
    is_gradient = builder.one_in(2)
    decompose = builder.one_in(2)
    return add_low_precision_activation(
        builder,
        activation_name,
        shape,
        parameter,
        dtype,
        is_gradient=is_gradient,
        decompose=decompose,
        is_native=is_native,
    )


@family("FuseFp16InitializerToFp32NodeTransformer", name="half-precision", since=11)
def build_half_precision(builder: Builder) -> Value:
    """float16 operators with weights, which onnxruntime computes in float32."""
    builder.float_dtype = dtypes.FLOAT16
    y = add_random_layer(builder, builder.draw_pattern_input(4, 3, 2), WEIGHTED_LAYERS)
    return add_random_layer(builder, y, builder.pick(CONSUMER_LAYER_GROUPS))
