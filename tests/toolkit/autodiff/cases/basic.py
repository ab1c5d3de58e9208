"""The ops of plain convolutional and dense networks."""

import numpy as np
from onnx import TensorProto, numpy_helper

from .common import (
    chosen,
    floats,
    many,
    one,
    positive,
)

UNARY = (
    "Abs Asinh Ceil Cos Dropout Elu Erf Exp Floor Gelu GlobalAveragePool GlobalMaxPool HardSigmoid "
    "HardSwish Identity LeakyRelu LogSoftmax Mish Neg Reciprocal Relu Round Selu Sigmoid Sign "
    "Sin Softmax Softplus Softsign Tanh Celu ThresholdedRelu LpNormalization Trilu"
)
REDUCE = (
    "ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceSum ReduceSumSquare"
)
CASES = [
    *(one(op) for op in UNARY.split()),
    *(one(op, floats(6)) for op in ("Add", "Div", "Max", "Min", "Mul", "PRelu", "Sub", "Sum")),
    *(one(op, [1, -1], keepdims=0) for op in REDUCE.split()),
    *(many(op, lambda g, x, op=op: g.op(op, g.op("Exp", x))) for op in ("Log", "Sqrt")),
    *(
        many(op, lambda g, x, op=op: chosen(g, x, g.op(op, g.op("Round", x), np.float32(1))))
        for op in ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
    ),
    *(
        many(op, lambda g, x, op=op: chosen(g, x, g.op(op, positive(g, x), floats(6) > 0.6)))
        for op in ("And", "Or")
    ),
    many("Not", lambda g, x: chosen(g, x, g.op("Not", positive(g, x)))),
    one("Pow", np.float32(2)),
    one("ReduceMean", axes=[2], opset=11),
    one("Softmax", opset=11),
    one("Clip", min=-1.0, max=0.5, opset=9),
    one("Clip", "", np.float32(0.5)),
    one("MatMul", floats(6, 3)),
    many(
        "Gemm", lambda g, x: g.op("Gemm", g.op("Flatten", x), floats(3, 168), floats(3), transB=1)
    ),
    one("Conv", floats(6, 2, 3, 2), floats(6), group=2, pads=[1, 0, 2, 1], dilations=[2, 1]),
    one("Conv", floats(2, 4, 2, 3), auto_pad="SAME_UPPER", strides=[2, 2]),
    one("Conv", floats(2, 4, 2, 3), auto_pad="SAME_LOWER", strides=[2, 2]),
    many("Conv1d", lambda g, x: g.op("Conv", g.op("Reshape", x, [0, 4, -1]), floats(2, 4, 5))),
    *(
        one(op, kernel_shape=[3, 3], strides=[2, 2], pads=pads, ceil_mode=ceil)
        for op in ("MaxPool", "AveragePool")
        for pads in ([0, 0, 0, 0], [1, 1, 1, 1], [0, 1, 1, 0])
        for ceil in (0, 1)
    ),
    one("AveragePool", kernel_shape=[3, 3], pads=[1, 1, 1, 1], count_include_pad=1),
    one("BatchNormalization", floats(4), floats(4), floats(4), floats(4), epsilon=0.1),
    one("InstanceNormalization", floats(4), floats(4)),
    one("LayerNormalization", floats(7, 6), floats(7, 6), axis=2),
    one("LRN", size=3, alpha=0.5),
    one("Transpose", perm=[0, 3, 1, 2]),
    one("Tile", [1, 2, 1, 2]),
    one("Expand", [1, 1, 1, 1, 1]),
    one("Gather", [[0, -1]], axis=2),
    one("Concat", floats(1, 2, 7, 6), axis=1),
    one("Slice", [1, 5], [2**62, -(2**62)], [2, -1], [2, -2]),
    one("Slice", starts=[1], ends=[-1], axes=[2], opset=9),
    *(one("Pad", [0, 0, 1, 2, 0, 0, 3, 0], mode=mode) for mode in ("reflect", "edge", "wrap")),
    one("Pad", [1, 2], np.float32(7), [1]),
    one("Pad", pads=[0, 1, 0, 0, 0, 0, 2, 0], value=3.0, opset=10),
    one("Split", axis=2, num_outputs=2, name=["first", "second"]),
    one("Split", [1, 3], axis=1, name=["first", "second"]),
    many("Squeeze", lambda g, x: g.op("Squeeze", g.op("Unsqueeze", x, [-1, 2]), [2])),
    many(
        "Cast",
        lambda g, x: g.op("Cast", g.op("Cast", x, to=TensorProto.INT32), to=TensorProto.FLOAT),
    ),
    many(
        "Shape",
        lambda g, x: g.op(
            "Add",
            x,
            g.op(
                "ConstantOfShape",
                g.op("Shape", x, start=2),
                value=numpy_helper.from_array(np.float32([2])),
            ),
        ),
    ),
    many(
        "Range",
        lambda g, x: g.op("Gather", x, g.op("Range", 0, g.op("Constant", value_int=4), 2), axis=1),
    ),
]
