import itertools
from collections import defaultdict

import pytest
from support import generate_programs

from fusefuzz import Target, run_campaign


def test_conv_activation_covers_every_option():
    seen = defaultdict(set)
    for generated in generate_programs("conv-act", 3000, mutate=False):
        program = generated.compiled.program
        conv = next(node for node in program.nodes if node.op == "Conv")
        weight, group = program.weights[conv.inputs[1]], conv.attrs["group"]
        seen["kernel_shape"].add(weight.shape[2:])
        seen["strides"].add(tuple(conv.attrs["strides"]))
        seen["dilations"].add(tuple(conv.attrs["dilations"]))
        seen["pads"].update(enumerate(conv.attrs.get("pads", ())))
        seen["auto_pad"].add(conv.attrs.get("auto_pad"))
        seen["group"].add("depthwise" if group > 3 and weight.shape[1] == 1 else group)
        seen["ops"].update(node.op for node in program.nodes)
        seen["input_count"].add(len(conv.inputs))
        for dimension, size in zip("NCHW", generated.compiled.types[conv.inputs[0]].dims):
            seen[dimension].add(size)
    assert seen["kernel_shape"] == seen["strides"] == seen["dilations"] == set(itertools.product(range(1, 6), repeat=2))
    assert seen["pads"] >= set(itertools.product(range(4), range(6)))
    assert seen["auto_pad"] == {None, "VALID", "SAME_UPPER", "SAME_LOWER"}
    assert seen["group"] == {1, 2, 3, "depthwise"}
    assert seen["input_count"] == {2, 3}
    assert seen["ops"] >= {"Abs", "Clip", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "Relu", "Sigmoid"}
    assert seen["ops"] >= {"Swish", "Tanh", "Transpose", "Erf", "Softplus", "Where", "Min", "Max", "Exp"}
    assert all(90 < max(seen[dimension]) <= 100 for dimension in "NHW")
    assert seen["C"] >= {3, 15, 16, 17, 18, 20}


@pytest.mark.slow
def test_conv_activation_is_rarely_rejected_and_fuses_as_expected():
    summary = run_campaign(families=["conv-act"], seed=0, max_programs=500, jobs=1)
    assert summary.rejected.total() < 0.05 * summary.programs
    assert summary.passes["ConvActivationFusion"] > 75
    assert sum(summary.missed_fusions.values()) < 0.05 * summary.programs


@pytest.mark.slow
def test_missed_fusion_is_counted():
    target = Target(disable=("TransposeOptimizer", "TransposeOptimizer_CPUExecutionProvider"))
    summary = run_campaign(target, families=["conv-act"], seed=0, max_programs=300, jobs=1)
    assert summary.missed_fusions["conv-act: ConvActivationFusion"] > 0


@pytest.mark.slow
def test_pass_above_the_optimization_level_is_not_expected():
    summary = run_campaign(Target(level="basic"), families=["conv-act"], seed=0, max_programs=100, jobs=1)
    assert "ConvActivationFusion" not in summary.all_passes
    assert not summary.missed_fusions


@pytest.mark.parametrize("edges", ["Pad>Cast Cast>Conv", "Pad>MaxPool"])
def test_pad_of_another_type_is_fused(edges, find_program):
    assert find_program("pad-cast-window", edges, removed="Pad")
