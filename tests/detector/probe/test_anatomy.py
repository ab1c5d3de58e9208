import numpy as np
import pytest
from onnx import TensorProto, helper

from nccr import InputError
from nccr.detector.probe.anatomy import dissect
from tests.support.graphs import Graph, label_first, mlp, rows_for


@pytest.mark.parametrize(
    ("model", "classes"),
    [(mlp(head="Softmax"), 3), (mlp(classes=1, head="Sigmoid"), 2), (label_first(), 3)],
)
def test_the_logits_are_found_behind_the_head(model, classes):
    anatomy = dissect(model, rows_for(model))
    assert (anatomy.logits.name, anatomy.class_output) == ("logits", "scores")
    assert anatomy.classes == classes


def test_two_unrelated_outputs_need_a_choice():
    g = Graph(["n", 6])
    hidden = g.op("Relu", g.dense("x", 6, 8))
    model = g.model(g.dense(hidden, 8, 4, name="box"), g.dense(hidden, 8, 3, name="kind"))
    x = rows_for(model)
    with pytest.raises(InputError, match=r"\(box, kind\).*--output"):
        dissect(model, x)
    with pytest.raises(InputError, match="no output 'typo'"):
        dissect(model, x, output="typo")
    assert dissect(model, x, output="kind").classes == 3


def test_open_sizes_come_from_the_data():
    g = Graph(["n", 2, "time"])
    hidden = g.op("GlobalAveragePool", g.op("Relu", g.op("Conv", "x", g.random(4, 2, 3))))
    model = g.model(g.dense(g.op("Flatten", hidden), 4, 3))
    assert dissect(model, np.ones((1, 2, 11), np.float32)).input.row_shape == (2, 11)
    with pytest.raises(InputError, match=r"cannot run the model on rows of shape \[2, 1\]"):
        dissect(model, np.ones((1, 2, 1), np.float32))


def test_what_is_not_a_plain_classifier_is_refused():
    tokens, two_inputs = mlp(), mlp()
    tokens.graph.input[0].type.tensor_type.elem_type = TensorProto.INT64
    two_inputs.graph.input.append(helper.make_tensor_value_info("mask", TensorProto.FLOAT, [1, 6]))
    g = Graph(["n", 1, 6, 6])
    hidden = g.op("Relu", g.op("Conv", "x", g.random(2, 1, 3, 3)))
    segmenter = g.model(g.op("Conv", hidden, g.random(3, 2, 1, 1)))
    for model, why in ((tokens, "token ids"), (two_inputs, "x, mask"), (segmenter, "classifiers")):
        with pytest.raises(InputError, match=why):
            dissect(model, rows_for(model))
