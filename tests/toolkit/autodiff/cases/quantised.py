"""Quantised ops, as onnxruntime emits them."""

import numpy as np

from .common import (
    MS,
    RNG,
    SHAPE,
    batched,
    floats,
    many,
    one,
    scaled,
    shaped,
)

STEP = np.float32(0.05)


def whole(dtype, *shape):
    """Small enough that onnxruntime's 16-bit sums do not saturate on any CPU."""
    return RNG.integers(0 if dtype == np.uint8 else -30, 30, shape).astype(dtype)


def qlinear(op, dtype, inputs, shape=SHAPE, **attributes):
    """`inputs` places the quantised x, its scale and its zero point among the op's inputs."""
    scale, zero = np.float32(0.0213), dtype(120 if dtype == np.uint8 else -9)

    def build(g, x):
        q = g.op("QuantizeLinear", shaped(*shape)(g, x), scale, zero)
        y = g.op(op, *inputs((q, scale, zero), (STEP, zero)), **attributes)
        return g.op("DequantizeLinear", y, STEP, zero)

    return many(f"{op}-{dtype.__name__}", build)


def operand(dtype, channels, *shape):
    return whole(dtype, *shape), floats(*channels) / np.float32(50), np.zeros(channels, dtype)


def dynamic(op, weight, **attributes):
    def build(g, x):
        g.op("DynamicQuantizeLinear", x, name=["q", "scale", "zero"])
        if op == "MatMulIntegerToFloat":
            return g.op(op, "q", weight, "scale", STEP, "zero", np.uint8(9), floats(3), **MS)
        return scaled(g, "scale", g.op(op, "q", weight, "zero", np.uint8(9), **attributes))

    return many(op, build)


def round_trip(scale, zero, opset=21, **attributes):
    def build(g, x):
        q = g.op("QuantizeLinear", x, scale, zero, **attributes)
        return g.op("DequantizeLinear", q, scale, zero, **attributes)

    return many("QuantizeLinear", build, opset)


def quantised_cases(t):
    per_channel = operand(np.int8, (6,), 6, 2, 3, 3)
    single = operand(t, (), 6, 4, 3, 3)
    columns, rows = operand(np.int8, (5,), 6, 5), operand(np.int8, (5,), 5, 168)
    other, bias, mask = operand(t, (), *SHAPE), whole(np.int32, 6), floats(*SHAPE) > 0.6
    return [
        round_trip(np.float32(0.01), t(7), opset=10),
        round_trip(floats(7) / np.float32(50), whole(t, 7), axis=2),
        round_trip(floats(1, 4, 7, 2) / np.float32(50), whole(t, 1, 4, 7, 2), axis=3, block_size=4),
        qlinear("QLinearConv", t, lambda x, y: (*x, *per_channel, *y, bias), group=2, pads=[1] * 4),
        qlinear("QLinearConv", t, lambda x, y: (*x, *single, *y)),
        qlinear("QLinearMatMul", t, lambda x, y: (*x, *columns, *y)),
        qlinear(
            "QGemm", t, lambda x, y: (*x, *rows, bias[:5], *y), [1, 168], transB=1, alpha=0.5, **MS
        ),
        *(
            qlinear(op, t, lambda x, y: (*x, *other, *y), **MS)
            for op in ("QLinearAdd", "QLinearMul")
        ),
        qlinear("QLinearConcat", t, lambda x, y: (*y, *x, *other), axis=1, **MS),
        qlinear("QLinearWhere", t, lambda x, y: (mask, *x, *other, *y), **MS),
        qlinear("MaxPool", t, lambda x, y: x[:1], kernel_shape=[2, 2], pads=[1] * 4),
        *(
            qlinear(f"QLinear{op}", t, lambda x, y: (*x, *y), **attributes, **MS)
            for op, attributes in (
                ("Sigmoid", {}),
                ("LeakyRelu", {"alpha": 0.2}),
                ("Softmax", {"axis": -1, "opset": 13}),
                ("GlobalAveragePool", {"channels_last": 0}),
                ("GlobalAveragePool", {"channels_last": 1}),
                ("AveragePool", {"kernel_shape": [3, 3], "pads": [1] * 4}),
            )
        ),
    ]


def dynamic_lstm(g, x):
    scale, zero = np.full((1, 12), 0.01, np.float32), np.zeros((1, 12), np.int8)
    weights = np.int8(g.random(1, 6, 12) * 40), np.int8(g.random(1, 3, 12) * 40), g.random(1, 24)
    inputs = shaped(7, 4, 6)(g, x), *weights, "", "", "", "", scale, zero, scale, zero
    return batched(g, g.op("DynamicQuantizeLSTM", *inputs, hidden_size=3, **MS))


CASES = [
    *quantised_cases(np.uint8),
    *quantised_cases(np.int8),
    round_trip(np.float32(1e-4), np.uint16(100), **MS),
    dynamic("ConvInteger", whole(np.uint8, 2, 4, 3, 3), pads=[1] * 4),
    dynamic("MatMulInteger", whole(np.uint8, 6, 3)),
    dynamic("MatMulIntegerToFloat", whole(np.uint8, 6, 3)),
    one("DynamicQuantizeMatMul", *operand(np.int8, (3,), 6, 3), floats(3), **MS),
    many("DynamicQuantizeLSTM", dynamic_lstm),
]
