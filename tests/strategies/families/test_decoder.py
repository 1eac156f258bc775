import numpy as np
import pytest
from support import run_unfused


@pytest.mark.parametrize("edges", ["MatMul>Sigmoid", "Split>Sigmoid", "Slice>Sigmoid"])
def test_silu_gate_is_fused(edges, find_program):
    assert find_program("swiglu", edges, created="QuickGelu")


@pytest.mark.parametrize("edges", ["Concat>Unsqueeze Expand>Reshape", "Concat>Tile", "Concat>Gather"])
def test_cache_is_repeated_for_each_query_head(edges, find_program):
    assert find_program("grouped-query-attention", edges)


@pytest.mark.slow
def test_simplest_attention_is_causal_and_shares_key_heads(generate_simplest_program):
    compiled = generate_simplest_program("grouped-query-attention")
    (x,) = compiled.inputs.values()
    projections = [weight for weight in compiled.program.weights.values() if weight.ndim == 2]
    batch, length, head_size = *x.shape[:2], 8
    query, key, value = ((x @ weight).reshape(batch, length, -1, head_size) for weight in projections)
    key, value = key.repeat(2, axis=2), value.repeat(2, axis=2)
    weights = np.exp(np.einsum("bqhd,bkhd->bhqk", query, key) / head_size**0.5) * np.tri(length)
    expected = np.einsum("bhqk,bkhd->bqhd", weights / weights.sum(-1, keepdims=True), value)
    np.testing.assert_allclose(run_unfused(compiled).outputs["0"], expected.reshape(batch, length, -1), atol=1e-4)
