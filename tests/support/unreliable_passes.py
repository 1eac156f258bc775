"""Passes that compute the right values in an unusable model, fail in some calls only, or are slow in some calls."""

import ctypes
import itertools
import os
import signal
import time
from pathlib import Path

import numpy as np
from onnx import helper, numpy_helper

call_numbers = itertools.count(1)
cached_weights = {}


def sound(model):
    model.graph.node.append(helper.make_node("Identity", [model.graph.output[0].name], ["unused"]))
    return model


def _rename_value(model, old_name, new_name):
    for node in model.graph.node:
        node.input[:] = [new_name if name == old_name else name for name in node.input]
        node.output[:] = [new_name if name == old_name else name for name in node.output]


def _is_first_call_in_any_process():
    marker_file = Path("called")
    is_first = not marker_file.exists()
    marker_file.touch()
    return is_first


def rename_input(model):
    _rename_value(model, model.graph.input[0].name, "renamed")
    model.graph.input[0].name = "renamed"
    return model


def rename_output(model):
    _rename_value(model, model.graph.output[0].name, "renamed")
    model.graph.output[0].name = "renamed"
    return model


def prepend_consumer(model):
    model.graph.node.insert(0, helper.make_node("Identity", [model.graph.node[0].output[0]], ["unused"]))
    return model


def negate_output(model):
    output = model.graph.output[0]
    _rename_value(model, output.name, "before_negation")
    model.graph.node.append(helper.make_node("Neg", ["before_negation"], [output.name]))
    return model


def raise_chained_error(model):
    try:
        b"\xff".decode()
    except UnicodeDecodeError as error:
        raise RuntimeError("the pass failed") from error


def _create_unreliable_pass(is_faulty_call, faulty_pass):
    return lambda model: faulty_pass(model) if is_faulty_call(next(call_numbers)) else sound(model)


def _sleep(seconds):
    return lambda model: time.sleep(seconds) or sound(model)


def _segfault(model):
    ctypes.string_at(0)


def _kill_process(model):
    os.kill(os.getpid(), signal.SIGKILL)


wrong_after_first_call = _create_unreliable_pass(lambda number: number > 1, negate_output)
wrong_on_first_call = _create_unreliable_pass(lambda number: number == 1, negate_output)
wrong_on_every_seventh_call = _create_unreliable_pass(lambda number: number % 7 == 0, negate_output)
wrong_at_random = _create_unreliable_pass(lambda number: os.urandom(1)[0] < 64, negate_output)
wrong_once = _create_unreliable_pass(lambda number: _is_first_call_in_any_process(), negate_output)
renames_on_every_third_call = _create_unreliable_pass(lambda number: number % 3 == 0, rename_output)
raises_on_every_third_call = _create_unreliable_pass(lambda number: number % 3 == 0, raise_chained_error)
crashes_on_every_third_call = _create_unreliable_pass(lambda number: number % 3 == 0, _segfault)
hangs_on_every_third_call = _create_unreliable_pass(lambda number: number % 3 == 0, _sleep(3600))
killed_once = _create_unreliable_pass(lambda number: _is_first_call_in_any_process(), _kill_process)
slow_on_first_call = _create_unreliable_pass(lambda number: number == 1, _sleep(0.8))
slow_on_second_call = _create_unreliable_pass(lambda number: number == 2, _sleep(0.8))
always_slow = _sleep(0.8)


def randomize_weights(model):
    for tensor in model.graph.initializer:
        value = numpy_helper.to_array(tensor)
        garbage = np.random.default_rng().uniform(10, 100, value.shape).astype(value.dtype)
        tensor.CopyFrom(numpy_helper.from_array(garbage, tensor.name))
    return model


def cache_weights_by_shape(model):
    """Correct for any one model, however often it is optimized."""
    for tensor in model.graph.initializer[:1]:
        value = numpy_helper.to_array(tensor)
        if value.dtype == np.float32:
            tensor.CopyFrom(numpy_helper.from_array(cached_weights.setdefault(value.shape, value), tensor.name))
    return sound(model)


def fork_once(model):
    """Fork in the first call only, so that the process count is bounded even if the server lets the child continue."""
    if next(call_numbers) == 1 and os.fork():
        os.wait()
    return sound(model)
