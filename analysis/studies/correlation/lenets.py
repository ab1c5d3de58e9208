"""Untrained LeNets as ONNX, for a study that has data and no models."""

from collections.abc import Sequence
from math import prod, sqrt
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from ....detector.errors import InputError

LENETS = {"lenet1": ((4, 12), ()), "lenet4": ((6, 16), (84,)), "lenet5": ((6, 16), (120, 84))}
"""The channels of the convolutions, and the widths of the hidden dense layers."""

_KERNEL, _LEAST_SIDE = 5, 16


def lenet(name: str, shape: Sequence[int], classes: int, rng: np.random.Generator) -> bytes:
    """`shape` is a row's channels, height and width."""
    if len(shape) != 3 or min(shape[1:]) < _LEAST_SIDE:
        raise InputError(
            f"{name} takes pictures of {_LEAST_SIDE} pixels a side or more, and the rows have "
            f"shape {list(shape)}; give the path of a model of your own"
        )
    nodes: list[Any] = []
    weights: list[TensorProto] = []

    def add(op: str, *weight_shape: int, output: str = "", **attributes: Any) -> None:
        inputs, own = [nodes[-1].output[0] if nodes else "image"], f"{op.lower()}_{len(nodes)}"
        if weight_shape:
            weight = rng.normal(0, sqrt(2 / prod(weight_shape[1:])), weight_shape)
            for part, values in (("weight", weight), ("bias", np.zeros(weight_shape[0]))):
                inputs.append(f"{own}.{part}")
                weights.append(numpy_helper.from_array(values.astype(np.float32), inputs[-1]))
        nodes.append(helper.make_node(op, inputs, [output or own], **attributes))

    channels, *sides = shape
    convolutions, hidden = LENETS[name]
    for width in convolutions:
        pad = _KERNEL // 2 if hidden and not nodes else 0
        add("Conv", width, channels, _KERNEL, _KERNEL, pads=[pad] * 4)
        add("Relu")
        add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
        channels, sides = width, [(side + 2 * pad - _KERNEL + 1) // 2 for side in sides]
    add("Flatten")
    inputs = channels * prod(sides)
    for width in hidden:
        add("Gemm", width, inputs, transB=1)
        add("Relu")
        inputs = width
    add("Gemm", classes, inputs, output="logits", transB=1)
    graph = helper.make_graph(
        nodes,
        name,
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["n", *shape])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["n", classes])],
        weights,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())
