import numpy as np
import pytest
from onnx import TensorProto

from nccr import InputError
from nccr.detector.graph.load import Model
from nccr.detector.probe.model_spec import model_warnings
from nccr.detector.probe.tap_sizes import MAX_CHANNELS
from nccr.detector.tensors import FREE
from tests.support.graphs import Graph, anatomy_of, label_first, mlp

ONE, STEP, ZERO = np.float32(1), np.float32(0.01), np.uint8(0)


def with_head(head, classes=3, kind=TensorProto.FLOAT):
    g = Graph(["n", 6])
    scores = head(g, g.dense(g.op("Relu", g.dense("x", 6, 8)), 8, classes, name="logits"))
    return g.model(g.op("Identity", scores, name="scores"), types={"scores": kind})


def spelt_out_softmax(g, z):
    return g.op("Div", e := g.op("Exp", z), g.op("ReduceSum", e, [1]))


def both_sides(g, z):
    return g.op("Concat", g.op("Sub", ONE, p := g.op("Sigmoid", z)), p, axis=1)


HEADS = {
    "Softmax": (mlp(head="Softmax"), 3),
    "one Sigmoid": (mlp(classes=1, head="Sigmoid"), 2),
    "Relu": (mlp(head="Relu"), 3),
    "label first": (label_first(), 3),
    "Exp over its sum": (with_head(spelt_out_softmax), 3),
    "1 - p beside p": (with_head(both_sides, classes=1), 2),
    "per cent": (with_head(lambda g, z: g.op("Mul", g.op("Softmax", z), 100 * ONE)), 3),
    "Log of Softmax": (with_head(lambda g, z: g.op("Log", g.op("Softmax", z))), 3),
    "8-bit scores": (
        with_head(
            lambda g, z: g.op("QuantizeLinear", g.op("Softmax", z), STEP, ZERO),
            kind=TensorProto.UINT8,
        ),
        3,
    ),
    "only a label": (
        with_head(
            lambda g, z: g.op("Gather", [7, 8, 9], g.op("ArgMax", z, axis=1)),
            kind=TensorProto.INT64,
        ),
        3,
    ),
    "only a decision": (
        with_head(lambda g, z: g.op("Greater", g.op("Sigmoid", z), ONE / 2), 1, TensorProto.BOOL),
        2,
    ),
}


@pytest.mark.parametrize(("model", "classes"), HEADS.values(), ids=HEADS)
def test_the_logits_are_found_behind_the_head(model, classes):
    model_spec = anatomy_of(model)
    assert (model_spec.logits.name, model_spec.class_output) == ("logits", "scores")
    assert model_spec.classes == classes
    assert not model_warnings(Model(model), model_spec)


def test_two_unrelated_outputs_need_a_choice_and_an_embedding_does_not():
    g = Graph(["n", 6])
    hidden = g.op("Relu", g.dense("x", 6, 8))
    model = g.model(g.dense(hidden, 8, 4, name="box"), g.dense(hidden, 8, 3, name="kind"))
    with pytest.raises(InputError, match=r"\(box, kind\).*--output"):
        anatomy_of(model)
    with pytest.raises(InputError, match="no output 'typo'"):
        anatomy_of(model, output="typo")
    assert anatomy_of(model, output="kind").classes == 3
    assert anatomy_of(g.model(hidden, "kind")).class_output == "kind"

    joined = g.model(g.op("Concat", "box", "kind", axis=1))
    assert "joins separate heads" in model_warnings(Model(joined), anatomy_of(joined))[0]


def test_what_may_be_no_classifier_is_a_warning():
    g = Graph(["n", 30])
    copier = g.model(g.dense(g.op("Relu", g.dense("x", 30, 4)), 4, 30))
    for model, kind in ((mlp(classes=1), "regressor"), (copier, "autoencoder")):
        assert kind in model_warnings(Model(model), anatomy_of(model))[0]


def test_a_size_stays_open_only_if_the_model_takes_another():
    g, row = Graph(["n", "channels", "time"]), np.ones((1, 2, 11), np.float32)
    frames = g.op("Relu", g.op("Conv", "x", g.random(4, 2, 3)))
    pooled = g.model(g.dense(g.op("Flatten", g.op("GlobalAveragePool", frames)), 4, 3))
    assert anatomy_of(pooled, row).input.row_shape == (2, FREE)
    with pytest.raises(InputError, match=r"does not take rows of shape \[2, 1\]"):
        anatomy_of(pooled, row[..., :1])
    flattened = g.model(g.dense(g.op("Flatten", frames), 36, 3))
    assert anatomy_of(flattened, row).input.row_shape == (2, 11)


def test_a_very_wide_layer_is_watched_in_groups():
    g = Graph(["n", 2])
    width = 3 * MAX_CHANNELS
    (tap,) = anatomy_of(g.model(g.dense(g.op("Relu", g.dense("x", 2, width)), width, 2))).taps
    assert (tap.channels, tap.after) == (MAX_CHANNELS, 3)


def test_what_is_not_a_classifier_of_signals_is_refused():
    tokens = mlp()
    tokens.graph.input[0].type.tensor_type.elem_type = TensorProto.INT64
    g = Graph(["n", 6])
    words = g.op("Gather", g.random(9, 4), g.op("Cast", "x", to=TensorProto.INT32))
    float_tokens = g.model(g.dense(g.op("Relu", g.dense(g.op("Flatten", words), 24, 5)), 5, 2))
    g = Graph(["n", 1, 6, 6])
    hidden = g.op("Relu", g.op("Conv", "x", g.random(2, 1, 3, 3)))
    segmenter = g.model(g.op("Conv", hidden, g.random(3, 2, 1, 1)))
    for model, why in (
        (tokens, "token ids"),
        (float_tokens, "token ids"),
        (segmenter, "classifiers"),
    ):
        with pytest.raises(InputError, match=why):
            anatomy_of(model)
