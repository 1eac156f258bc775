"""Layers: single operators with drawn attributes, each applicable to any float tensor of a supported rank.

Families use them where a pattern allows any operator: between Transposes, between quantizers, or on constants.
"""
