"""The ops of transformers, audio front ends, pipelines and optimised models."""

import numpy as np
from onnx import TensorProto

from .common import (
    ML,
    MS,
    RNG,
    after,
    chosen,
    floats,
    many,
    one,
    positive,
    scaled,
    shaped,
    signed,
)


def step(comparison, consumer, *inputs, **attributes):
    def build(g, x):
        return g.op(consumer, g.op(comparison, x, np.float32(0)), *inputs, **attributes)

    return many(f"{comparison}-{consumer}", build)


def checked(op, first):
    def build(g, x):
        return chosen(g, x, g.op(op, first(g, g.op("Round", x))))

    return many(op, build)


CASES = [
    *(step(op, "Cast", to=TensorProto.FLOAT) for op in ("Greater", "GreaterOrEqual", "Less")),
    step("Greater", "Where", np.float32(1), np.float32(-1)),
    checked("IsInf", lambda g, x: g.op("Reciprocal", x)),
    checked("IsNaN", lambda g, x: g.op("Log", x)),
    many("Xor", lambda g, x: chosen(g, x, g.op("Xor", positive(g, x), floats(6) > 0.6))),
    *(
        many(op, lambda g, x, op=op: scaled(g, x, g.op(op, [6], [3])))
        for op in ("BitwiseAnd", "BitwiseOr")
    ),
    *(
        many(op, lambda g, x, op=op: scaled(g, x, g.op(op, x, axis=2)))
        for op in ("ArgMax", "ArgMin")
    ),
    many("Size", lambda g, x: scaled(g, x, g.op("Size", x))),
    many("NonZero", lambda g, x: g.op("Gather", x, g.op("NonZero", np.float32([0, 1, 1])), axis=1)),
    many("CastLike", lambda g, x: g.op("CastLike", g.op("CastLike", x, np.int8(0)), x)),
    many(
        "whole-Div",
        lambda g, x: g.op(
            "CastLike", g.op("Div", g.op("Cast", x, to=TensorProto.INT32), np.int32(2)), x
        ),
    ),
    after(lambda g, x: g.op("Tanh", x), "Tan"),
    after(lambda g, x: g.op("Exp", x), "ReduceLogSum", [2]),
    after(lambda g, x: g.op("Relu", x), "Sqrt"),
    after(lambda g, x: g.op("Relu", x), "Pow", np.float32(0.5)),
    one("Swish", alpha=0.5, opset=24),
    one("Mean", floats(6), floats(7, 1)),
    one("Mod", floats(6), fmod=1),
    one("ReduceProd", [1]),
    one("CumSum", 2, exclusive=1, reverse=1),
    one("TopK", [3], name=["values", "indices"]),
    one("TopK", k=3, axis=2, name=["values", "indices"], opset=9),
    one("Einsum", floats(6, 3), equation="bcij, jk -> bkic"),
    one("GatherElements", RNG.integers(-7, 7, (1, 4, 2, 6)), axis=2),
    one("GatherND", RNG.integers(-7, 7, (1, 4, 3, 1)), batch_dims=2),
    one("Scatter", [[[[2, 0]]]], floats(1, 1, 1, 2), axis=3, opset=10),
    one("ScatterElements", [[[[2, 2]]]], floats(1, 1, 1, 2), axis=3, reduction="mul"),
    one("ScatterND", [[0, 1], [0, -1]], floats(2, 7, 6)),
    *(one("DepthToSpace", blocksize=2, mode=mode) for mode in ("DCR", "CRD")),
    after(shaped(1, 7, 4, 6), "SpaceToDepth", blocksize=2),
    one("Slice", [-100], [-200], [2], [-1]),
    one("AveragePool", kernel_shape=[2, 2], dilations=[2, 3], pads=[1, 1, 1, 1]),
    one("GroupNormalization", floats(4), floats(4), num_groups=2, opset=21),
    one("RMSNormalization", floats(6), opset=23),
    one("BatchNormalization", *(floats(4, 7, 6) for _ in range(4)), spatial=0, opset=7),
    *(
        one("ConvTranspose", floats(4, 3, 3, 2), floats(6), group=2, strides=[2, 2], **settings)
        for settings in (
            {"pads": [1, 0, 2, 1], "output_padding": [1, 0], "dilations": [1, 2]},
            {"auto_pad": "SAME_UPPER"},
            {"auto_pad": "SAME_LOWER"},
            {"output_shape": [14, 11]},
        )
    ),
    *(
        one("Resize", "", *target, mode=mode, coordinate_transformation_mode=placing)
        for mode in ("nearest", "linear", "cubic")
        for placing in ("asymmetric", "align_corners", "half_pixel", "pytorch_half_pixel")
        for target in ((np.float32([1, 1, 1.5, 0.6]),), ("", [1, 4, 3, 13]))
    ),
    one("Resize", "", "", [1, 4, 3, 4], mode="linear", antialias=1),
    *(
        case
        for mode in ("nearest", "linear")
        for case in (
            one("Resize", np.float32([1, 1, 1.5, 0.6]), mode=mode, opset=10),
            one("Upsample", np.float32([1, 1, 2, 1.5]), mode=mode, opset=9),
        )
    ),
    many("Upsample", lambda g, x: g.op("Upsample", x, scales=[1.0, 1.0, 2.0, 3.0]), opset=7),
    one("Attention", floats(1, 2, 5, 6), floats(1, 2, 5, 3), floats(7, 5), opset=23),
    one("Attention", floats(1, 4, 7, 6), floats(1, 4, 7, 3), is_causal=1, softcap=2.0, opset=23),
    one("RotaryEmbedding", floats(1, 7, 3), floats(1, 7, 3), opset=23),
    after(shaped(1, 168, 1), "DFT", 256, 1, onesided=1),
    after(shaped(1, 7, 12, 2), "DFT", inverse=1, opset=17),
    after(shaped(1, 168, 1), "STFT", 8, "", 16),
    *(
        many(op, lambda g, x, op=op: g.op("STFT", shaped(1, 168, 1)(g, x), 8, g.op(op, 16)))
        for op in ("BlackmanWindow", "HammingWindow", "HannWindow")
    ),
    many(
        "MelWeightMatrix",
        lambda g, x: g.op(
            "MatMul",
            shaped(1, 2, 84)(g, x),
            g.op("MelWeightMatrix", 12, 166, 16000, np.float32(20), np.float32(8000)),
        ),
    ),
    after(shaped(1, 168), "Scaler", offset=floats(168).tolist(), scale=floats(168).tolist(), **ML),
    *(after(shaped(1, 168), "Normalizer", norm=norm, **ML) for norm in ("MAX", "L1", "L2")),
    after(
        lambda g, x: shaped(1, 168)(g, g.op("Relu", x)), "Imputer", imputed_value_floats=[7.0], **ML
    ),
    many(
        "OneHotEncoder",
        lambda g, x: g.op(
            "Mul",
            g.op("Unsqueeze", x, [-1]),
            g.op(
                "OneHotEncoder",
                g.op("Cast", x, to=TensorProto.INT64),
                cats_int64s=[2, -1, 0],
                **ML,
            ),
        ),
    ),
    one("ArrayFeatureExtractor", [4, 0], **ML),
    *(one(op, **MS) for op in ("Gelu", "QuickGelu")),
    *(one(op, floats(6), **MS) for op in ("BiasGelu", "FastGelu")),
    one("FusedConv", signed(2, 4, 3, 3), activation="Clip", activation_params=[0.0, 1.0], **MS),
    one("FusedMatMul", floats(3, 7), transA=1, transB=1, alpha=0.5, **MS),
    after(
        shaped(1, 168),
        "FusedGemm",
        signed(168, 9),
        activation="LeakyRelu",
        activation_alpha=0.3,
        **MS,
    ),
    after(
        shaped(1, 28, 6),
        "SkipLayerNormalization",
        floats(1, 28, 6),
        floats(6),
        floats(6),
        floats(6),
        **MS,
    ),
]
