"""Generates a call of any standard operator from its ONNX schema.

A schema gives the element types, the attributes and the optional outputs. It does not say how the shapes of several
operands relate, so an operator whose operands are not elementwise has a recipe for them in recipes/.
"""
