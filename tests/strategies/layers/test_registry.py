"""Layer selection, and properties of every layer."""

import numpy as np
import pytest

from fusefuzz.programs import operators
from fusefuzz.programs.errors import RejectionError
from fusefuzz.strategies.generation import compile_generated_program
from fusefuzz.strategies.layers.registry import LAYERS, add_random_layer, select_layers

LATEST_OPSET = 23
SEED_COUNT = 12


def test_select_layers_keeps_order_and_repetitions():
    assert [layer.key for layer in select_layers("pool", "conv", "pool")] == ["pool", "conv", "pool"]


def test_unknown_layer_key_is_an_error():
    with pytest.raises(ValueError, match=r"Unknown layer keys \['pol'\]"):
        select_layers("conv", "pol")


@pytest.mark.parametrize(("shape", "dtype"), [([], "float32"), ([0, 2], "float32"), ([2], "int32")])
def test_unsupported_tensor_gets_an_identity(builder, shape, dtype):
    add_random_layer(builder, builder.input(shape, dtype))
    assert [node.op for node in builder.program.nodes] == ["Identity"]


@pytest.mark.parametrize(("key", "opset"), [("conv", 17), ("layer-norm", 16)])
def test_unsupported_rank_or_opset_falls_back_to_a_unary_operator(create_builder, key, opset):
    builder = create_builder(opset=opset)
    add_random_layer(builder, builder.input([2]), select_layers(key))
    assert builder.program.nodes[-1].op in operators.UNARY


@pytest.mark.parametrize("layer", LAYERS.values(), ids=LAYERS)
def test_layer_is_usually_valid_at_each_declared_rank(create_builder, layer):
    for rank in layer.ranks:
        is_valid = []
        for seed in range(SEED_COUNT):
            builder = create_builder(seed, opset=layer.since if seed % 2 else LATEST_OPSET)
            builder.output(layer(builder, builder.input([builder.pick((2, 3)) for _ in range(rank)])))
            try:
                compile_generated_program(builder.program)
                is_valid.append(True)
            except RejectionError:
                is_valid.append(False)
        assert np.mean(is_valid) >= 0.7, rank
