"""Runs NNSmith 0.1.0 on onnxruntime, in NNSmith's own environment. peers.py calls it with NNSmith's options."""

import argparse
import functools
import os
import resource

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# One of its programs can allocate all of the machine's memory.
resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))

import random  # noqa: E402

import numpy as np  # noqa: E402
import onnx  # noqa: E402
import torch  # noqa: E402

# Three shims: a function that onnx has removed, the exporter that NNSmith was written for, a seeded operator probe.
onnx._serialize = lambda model: model.SerializeToString()
torch.onnx.export = functools.partial(torch.onnx.export, dynamo=False)
for seed in (random.seed, np.random.seed, torch.manual_seed):
    seed(0)
torch.set_num_threads(1)
# Python 3.14 refuses a help text of Hydra, with which NNSmith reads its options.
argparse.ArgumentParser._check_help = lambda parser, action: None

if __name__ == "__main__":
    import runpy

    runpy.run_module("nnsmith.cli.fuzz", run_name="__main__")
