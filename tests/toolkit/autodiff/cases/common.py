"""What the cases are built from. A case builds an op on a tensor of shape `SHAPE`."""

import numpy as np
import pytest
from onnx import TensorProto

MS = {"domain": "com.microsoft"}
ML = {"domain": "ai.onnx.ml"}
SHAPE = [1, 4, 7, 6]
RNG = np.random.default_rng(0)


def floats(*shape):
    return RNG.uniform(0.2, 1, shape).astype(np.float32)


def one(op, *inputs, opset=20, **attributes):
    return pytest.param(lambda g, x: g.op(op, x, *inputs, **attributes), opset, id=op)


def many(name, build, opset=20):
    return pytest.param(build, opset, id=name)


def chosen(g, x, condition):
    return g.op("Where", condition, x, g.op("Neg", x))


def positive(g, x):
    return g.op("Greater", x, np.float32(0))


def after(first, op, *inputs, opset=20, **attributes):
    """The op on `first(g, x)`."""
    return many(op, lambda g, x: g.op(op, first(g, x), *inputs, **attributes), opset)


def shaped(*shape):
    return lambda g, x: g.op("Reshape", x, list(shape))


def batched(g, y):
    return g.op("Unsqueeze", y, [0])


def scaled(g, x, factor):
    return g.op("Mul", x, g.op("Cast", factor, to=TensorProto.FLOAT))


def signed(*shape):
    return floats(*shape) - np.float32(0.6)
