"""One faulty rewrite, Relu to Abs, and one sound rewrite, Neg(Neg(x)) to Identity, in each style of user pass."""

import functools

import onnx_ir as ir
from onnxscript import rewriter
from onnxscript.rewriter import pattern


def replace_operator(model, old="Relu", new="Abs"):
    for node in model.graph.node:
        if node.op_type == old:
            node.op_type = new


def return_count(model):
    replace_operator(model)
    return 1


def return_tuple(model):
    replace_operator(model)
    return model, True


def edit_ir_model(model: ir.Model):
    for node in model.graph:
        if node.op_type == "Relu":
            node.op_type = "Abs"


def edit_unannotated_ir_model(model):
    edit_ir_model(model)


class Optimizer:
    def __call__(self, model):
        return self.run(model)

    def run(self, model):
        replace_operator(model)
        return model


class ReplaceRelu(ir.passes.InPlacePass):
    def call(self, model):
        edit_ir_model(model)
        # The flag is wrong, and must not be trusted.
        return ir.passes.PassResult(model, False)


class CopyModel(ir.passes.FunctionalPass):
    def call(self, model):
        return ir.passes.PassResult(model.clone(), True)


class ReluRule(pattern.RewriteRuleClassBase):
    def pattern(self, op, x):
        return op.Relu(x)

    def check(self, context, x):
        result = pattern.MatchResult()
        if x.dtype == ir.DataType.DOUBLE:
            return result.fail("x is float64")
        return result

    def rewrite(self, op, x):
        return op.Abs(x)


optimizer = Optimizer()
partial = functools.partial(replace_operator, new="Abs")
double_negation = rewriter.RewriteRule(lambda op, x: op.Neg(op.Neg(x)), lambda op, x: op.Identity(x))
rule = ReluRule.rule()
rule_set = rewriter.RewriteRuleSet([double_negation, rule], commute=True)
rule_list = [double_negation, rule]
ir_pass = ReplaceRelu()
manager = ir.passes.PassManager([CopyModel(), ir.passes.Sequential(ir_pass, CopyModel())], steps=2)
manager_with_rules = ir.passes.PassManager([ir.passes.common.ShapeInferencePass(), rewriter.RewritePass(rule_list)])
mixed_list = [double_negation, CopyModel(), partial]
mixed_dict = {"negation": double_negation, "copy": CopyModel, "relu": ir_pass}
