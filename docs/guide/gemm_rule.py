import onnx_ir as ir
from onnxscript.rewriter import pattern


class MatMulAddToGemm(pattern.RewriteRuleClassBase):
    def pattern(self, op, x, weight, bias):
        return op.Add(op.MatMul(x, weight), bias)

    def check(self, context, x, weight, bias):
        result = pattern.MatchResult()
        if x.dtype != ir.DataType.FLOAT:
            return result.fail("x is not float32")
        if any(value.shape is None or len(value.shape) != 2 for value in (x, weight)):
            return result.fail("an operand is not a matrix")
        return result

    def rewrite(self, op, x, weight, bias):
        return op.Gemm(x, weight, bias)


class GuardedMatMulAddToGemm(MatMulAddToGemm):
    def check(self, context, x, weight, bias):
        result = super().check(context, x, weight, bias)
        if result and not (weight.shape.is_static() and bias.shape == ir.Shape([weight.shape[1]])):
            return result.fail("bias does not have one element for each column")
        return result


unguarded_rule = MatMulAddToGemm.rule()
guarded_rule = GuardedMatMulAddToGemm.rule()
