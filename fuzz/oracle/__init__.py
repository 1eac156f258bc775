"""Decides whether a difference between the unfused and the fused side is a bug.

Imports point one way: evaluator, properties, tolerances, context, then the analyses that the context caches.
"""
