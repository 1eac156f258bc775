"""Groups of operators with similar behavior.

Each tuple lists its simplest operators first. Generation and reduction select by index, so a change of order
changes the program that a seed generates.
"""


def _split_names(names: str) -> tuple[str, ...]:
    return tuple(names.split())


UNARY = _split_names(
    "Neg Abs Relu Sigmoid Tanh LeakyRelu HardSigmoid Elu Selu Softplus Softsign ThresholdedRelu Erf Exp "
    "Sqrt Log Reciprocal Floor Ceil Round Sign Sin Cos Atan HardSwish Mish Celu Gelu"
)
BINARY = _split_names("Add Mul Sub Div Max Min Sum Mean Pow PRelu")
COMPARISONS = _split_names("Less Greater LessOrEqual GreaterOrEqual Equal")
LOGICAL = _split_names("And Or Xor")
REDUCTIONS = _split_names(
    "ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSumExp ReduceLogSum"
)
SOFTMAXES = _split_names("Softmax LogSoftmax Hardmax")
POOLS = _split_names("MaxPool AveragePool LpPool")
GLOBAL_POOLS = _split_names("GlobalAveragePool GlobalMaxPool")
ARG_REDUCTIONS = _split_names("ArgMax ArgMin")
# Maps an operator to its group. Operators of one group have compatible inputs, so one can replace another.
OPERATOR_GROUPS = {
    op: group
    for group in (UNARY, BINARY, COMPARISONS, LOGICAL, REDUCTIONS, SOFTMAXES, POOLS, GLOBAL_POOLS, ARG_REDUCTIONS)
    for op in group
}

COMMUTATIVE = frozenset(_split_names("Add Mul Max Min Sum Mean Equal And Or Xor"))
BROADCASTING = frozenset((*BINARY, *COMPARISONS, *LOGICAL, "Where", "Mod"))
LINEAR_OPERATORS = frozenset(_split_names("Conv ConvTranspose Gemm MatMul"))
INTEGER_MATMULS = _split_names("MatMulInteger QLinearMatMul")
QUANTIZERS = _split_names("QuantizeLinear DequantizeLinear")
# Operators that rearrange or select elements and do no arithmetic.
DATA_MOVEMENT = frozenset(
    _split_names(
        "Identity Reshape Transpose Squeeze Unsqueeze Flatten Expand Tile Slice Split Concat Gather GatherND "
        "GatherElements Pad DepthToSpace SpaceToDepth Trilu Compress ReverseSequence"
    )
)
RANDOM = frozenset(_split_names("RandomNormal RandomUniform RandomNormalLike RandomUniformLike Bernoulli Multinomial"))
