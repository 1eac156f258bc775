"""onnxscript rules for patterns that no built-in family has. Each has one injected fault, unless `is_sound`."""

import numpy as np
import onnx_ir as ir
from onnxscript.rewriter import pattern


def get_constant(value):
    tensor = None if value is None or value.is_graph_input() else ir.convenience.get_const_tensor(value)
    return None if tensor is None else tensor.numpy()


def get_scalar(value):
    array = get_constant(value)
    return array.item() if array is not None and array.size == 1 and array.ndim <= 1 else None


def is_static_float(value):
    if value.dtype != ir.DataType.FLOAT or value.shape is None:
        return False
    return value.shape.is_static() and len(value.shape) > 0 and 0 not in value.shape.dims


class Rule(pattern.RewriteRuleClassBase):
    def __init__(self, is_sound):
        super().__init__()
        self.is_sound = is_sound


class LeakyReluFusion(Rule):
    """Fault: the threshold is not compared with 0."""

    def pattern(self, op, x, threshold, slope):
        return op.Where(op.Greater(x, threshold), x, op.Mul(x, slope))

    def check(self, context, x, threshold, slope):
        result = pattern.MatchResult()
        if not is_static_float(x):
            return result.fail("x is not a static float32 tensor")
        if get_scalar(threshold) is None or get_scalar(slope) is None:
            return result.fail("threshold or slope is not a scalar constant")
        if not 0 < get_scalar(slope) < 1:
            return result.fail("slope is not between 0 and 1")
        if self.is_sound and get_scalar(threshold) != 0:
            return result.fail("threshold is not 0")
        return result

    def rewrite(self, op, x, slope, **_):
        return op.LeakyRelu(x, alpha=get_scalar(slope))


class SoftmaxFusion(Rule):
    """Fault: the axes of the maximum are not compared with those of the sum."""

    def pattern(self, op, x, max_axes, sum_axes):
        exponentials = op.Exp(op.Sub(x, op.ReduceMax(x, max_axes, keepdims=1)))
        return op.Div(exponentials, op.ReduceSum(exponentials, sum_axes, keepdims=1))

    def check(self, context, x, max_axes, sum_axes):
        result = pattern.MatchResult()
        if not is_static_float(x) or len(x.shape) != 4:
            return result.fail("x is not a static float32 tensor of rank 4")
        if get_scalar(sum_axes) not in (-1, 3):
            return result.fail("the sum is not over the last axis")
        if self.is_sound and get_scalar(max_axes) not in (-1, 3):
            return result.fail("the maximum is not over the last axis")
        return result

    def rewrite(self, op, x, **_):
        return op.Softmax(x, axis=-1)


class RollToGather(Rule):
    """Fault: a negative split index, which torch.roll exports, is clamped to 0."""

    def pattern(self, op, x, start1, end1, axis1, start2, end2, axis2, axis):
        return op.Concat(op.Slice(x, start1, end1, axis1), op.Slice(x, start2, end2, axis2), axis=axis)

    def check(self, context, x, start1, end1, axis1, start2, end2, axis2, axis):
        result = pattern.MatchResult()
        if not is_static_float(x):
            return result.fail("x is not a static float32 tensor")
        if not get_scalar(axis1) == get_scalar(axis2) == axis.as_int():
            return result.fail("the axes differ")
        size, split_index = x.shape[axis.as_int()], get_scalar(start1)
        if split_index is None or split_index != get_scalar(end2) or not 0 < abs(split_index) < size:
            return result.fail("the slices do not meet inside the axis")
        if get_scalar(start2) != 0 or (get_scalar(end1) or 0) < size:
            return result.fail("the slices do not cover the axis")
        return result

    def rewrite(self, op, x, start1, axis, **_):
        split_index = get_scalar(start1) if self.is_sound else max(get_scalar(start1), 0)
        indices = np.roll(np.arange(x.shape[axis.as_int()], dtype=np.int64), -split_index)
        return op.Gather(x, op.Constant(value=ir.tensor(indices)), axis=axis.as_int())


class GateFusion(Rule):
    """A gated linear unit whose halves are sliced. Fault: the two halves are assumed to be in order."""

    def pattern(self, op, x, start1, end1, axis1, start2, end2, axis2):
        return op.Mul(op.Tanh(op.Slice(x, start1, end1, axis1)), op.Sigmoid(op.Slice(x, start2, end2, axis2)))

    def check(self, context, x, start1, end1, axis1, start2, end2, axis2):
        result = pattern.MatchResult()
        if not is_static_float(x) or len(x.shape) != 3 or x.shape[1] % 2:
            return result.fail("x is not a static float32 tensor [batch, 2 * channels, length]")
        if get_scalar(axis1) != 1 or get_scalar(axis2) != 1:
            return result.fail("a Slice axis is not 1")
        half = x.shape[1] // 2
        bounds = [(get_scalar(start1), get_scalar(end1)), (get_scalar(start2), get_scalar(end2))]
        if set(bounds) != {(0, half), (half, 2 * half)}:
            return result.fail("the slices are not the halves")
        if self.is_sound and bounds[0][0] != 0:
            return result.fail("the halves are swapped")
        return result

    def rewrite(self, op, x, **_):
        half = x.shape[1] // 2
        first, second = (op.Constant(value=ir.tensor(np.arange(half) + start)) for start in (0, half))
        return op.Mul(op.Tanh(op.Gather(x, first, axis=1)), op.Sigmoid(op.Gather(x, second, axis=1)))


leaky_relu_faulty, leaky_relu_sound = LeakyReluFusion.rule(False), LeakyReluFusion.rule(True)
softmax_faulty, softmax_sound = SoftmaxFusion.rule(False), SoftmaxFusion.rule(True)
roll_faulty, roll_sound = [RollToGather.rule(False)], [RollToGather.rule(True)]
gate_faulty = pattern.RewriteRuleSet([GateFusion.rule(False)], commute=True)
gate_sound = pattern.RewriteRuleSet([GateFusion.rule(True)], commute=True)
