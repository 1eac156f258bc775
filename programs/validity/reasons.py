"""The reasons for which the validity filter rejects a program."""

from enum import StrEnum


class ValidityReason(StrEnum):
    """The values are stored in summary.json, so they never change."""

    # The whole program.
    TYPES_OR_SHAPES_DISAGREE = "types-or-shapes-disagree"
    FAILS_THE_ONNX_CHECKER = "fails-the-onnx-checker"
    INPUT_OR_OUTPUT_TYPE_NOT_IN_NUMPY = "input-or-output-type-not-in-numpy"
    NUMBER_IN_A_STRING_TENSOR = "number-in-a-string-tensor"
    ONE_DIMENSION_NAME_FOR_TWO_SIZES = "one-dimension-name-for-two-sizes"

    # Valid ONNX that onnxruntime cannot run reliably even without optimization.
    UNSUPPORTED = "unsupported"

    # Convolution and pooling.
    KERNEL_RANK_DIFFERS_FROM_INPUT = "kernel-rank-differs-from-input"
    CHANNELS_DO_NOT_MATCH_GROUPS = "channels-do-not-match-groups"
    KERNEL_IS_EMPTY = "kernel-is-empty"
    BIAS_DOES_NOT_MATCH_CHANNELS = "bias-does-not-match-channels"
    KERNEL_SHAPE_DIFFERS_FROM_WEIGHT = "kernel-shape-differs-from-weight"
    PADS_TOGETHER_WITH_AUTO_PAD = "pads-together-with-auto-pad"
    WINDOW_RANK_DIFFERS_FROM_INPUT = "window-rank-differs-from-input"
    WINDOW_NOT_POSITIVE = "window-not-positive"
    OUTPUT_PADDING_TOO_LARGE = "output-padding-too-large"
    KERNEL_LARGER_THAN_PADDED_INPUT = "kernel-larger-than-padded-input"
    WINDOW_WHOLLY_IN_PADDING = "window-wholly-in-padding"

    # Control flow.
    LOOP_MAY_NOT_END = "loop-may-not-end"
    LOOP_CONDITION_IS_NOT_BOOL = "loop-condition-is-not-bool"
    LOOP_STATE_DIFFERS_FROM_ITS_DECLARATION = "loop-state-differs-from-its-declaration"
    SHAPE_OF_EMPTY_SCAN_NOT_KNOWN = "shape-of-empty-scan-not-known"

    # Operand shapes.
    OPERAND_OF_WRONG_RANK = "operand-of-wrong-rank"
    OPERAND_WIDENS_THE_RESULT = "operand-widens-the-result"
    STATISTICS_DO_NOT_MATCH_CHANNELS = "statistics-do-not-match-channels"

    # Quantization.
    ZERO_POINT_SHAPE_DIFFERS_FROM_SCALE = "zero-point-shape-differs-from-scale"
    SCALE_DOES_NOT_MATCH_AXIS = "scale-does-not-match-axis"
    SCALE_ZERO_OR_NOT_FINITE = "scale-zero-or-not-finite"
    ZERO_POINT_MUST_BE_ZERO = "zero-point-must-be-zero"

    # Axes.
    AXIS_OUT_OF_RANGE = "axis-out-of-range"
    AXIS_REPEATED = "axis-repeated"
    REDUCES_NO_ELEMENTS = "reduces-no-elements"
    PERM_IS_NO_PERMUTATION = "perm-is-no-permutation"

    # Shape operators.
    SPLIT_NEEDS_SIZES_OR_A_COUNT = "split-needs-sizes-or-a-count"
    SPLIT_NEEDS_A_SIZE_FOR_EACH_PART = "split-needs-a-size-for-each-part"
    RESHAPE_CHANGES_ELEMENT_COUNT = "reshape-changes-element-count"
    RESHAPE_IS_AMBIGUOUS = "reshape-is-ambiguous"
    MODE_NOT_IN_THIS_OPSET = "mode-not-in-this-opset"
    PADS_EXCEED_THE_INPUT = "pads-exceed-the-input"
    ASPECT_RATIO_POLICY_WITHOUT_SIZES = "aspect-ratio-policy-without-sizes"
    SCALE_NOT_POSITIVE = "scale-not-positive"
    RESIZES_NO_ELEMENTS = "resizes-no-elements"

    # Operand values.
    NEGATIVE_INDEX_NOT_IN_THIS_OPSET = "negative-index-not-in-this-opset"
    UPDATES_DO_NOT_MATCH_INDICES = "updates-do-not-match-indices"
    INDEX_REPEATED = "index-repeated"
    SIZE_OUT_OF_RANGE = "size-out-of-range"
    RATIO_OUT_OF_RANGE = "ratio-out-of-range"
    KEY_REPEATED = "key-repeated"
