"""Sets an attribute together with the operands, outputs and other attributes that its value requires."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...programs import schemas
from ...programs.program import Node
from ..builder import Builder

# Fractions of an axis. A region may extend past the input, where Resize uses `extrapolation_value`.
REGION_STARTS, REGION_ENDS = (0.2, -0.4, 0.0), (0.9, 1.3, 1.0)


def _remove_pads(builder: Builder, node: Node, value: Any) -> None:
    if value != "NOTSET":
        node.attrs.pop("pads", None)


def _remove_auto_pad(builder: Builder, node: Node, value: Any) -> None:
    node.attrs.pop("auto_pad", None)


def _set_running_statistics_outputs(builder: Builder, node: Node, value: Any) -> None:
    if value:
        node.outputs += [builder.generate_name("t") for _ in range(3 - len(node.outputs))]


def _select_interpolating_mode(builder: Builder, node: Node, value: Any) -> None:
    if value and node.attrs.get("mode", "nearest") == "nearest":
        node.attrs["mode"] = builder.pick(("linear", "cubic"))


def _add_region_of_interest(builder: Builder, node: Node, value: Any) -> None:
    """Crop the last two of the resized axes."""
    if value != "tf_crop_and_resize":
        return
    axis_count = len(node.attrs.get("axes", ())) or builder[node.inputs[0]].rank
    region = np.array([[0.0] * axis_count, [1.0] * axis_count], np.float32)
    for axis in range(axis_count)[-2:]:
        region[:, axis] = builder.pick(REGION_STARTS), builder.pick(REGION_ENDS)
    schemas.set_input(node, 1, builder.constant(region.ravel()).name)


def _regroup_weight(builder: Builder, node: Node, value: Any) -> None:
    """Give each output channel of a Conv the input channels of one group. Other convolutions are not adapted."""
    weight = builder.program.weights.get(node.get_input(1))
    if node.op != "Conv" or weight is None or weight.ndim < 2:
        return
    channel_count = weight.shape[1] * node.attrs.get("group", 1)
    builder.require(value > 0 and channel_count % value == 0 and len(weight) % value == 0, "no-other-value")
    node.inputs[1] = builder.constant(np.resize(weight, (len(weight), channel_count // value, *weight.shape[2:]))).name


# Each effect runs before its attribute gets the value.
EFFECTS: dict[str, Callable[[Builder, Node, Any], None]] = {
    "auto_pad": _remove_pads,
    "pads": _remove_auto_pad,
    "training_mode": _set_running_statistics_outputs,
    "coordinate_transformation_mode": _add_region_of_interest,
    "antialias": _select_interpolating_mode,
    "group": _regroup_weight,
}


def set_attribute(builder: Builder, node: Node, key: str, value: Any) -> None:
    if key in EFFECTS:
        EFFECTS[key](builder, node, value)
    node.attrs[key] = value
