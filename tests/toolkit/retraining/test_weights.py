import numpy as np
import onnx
import pytest

from nccr import InputError
from nccr.toolkit.retraining.weights import trainable_weights, with_weights
from tests.support.graphs import Graph, reloaded, saved, shares_a_scale


def test_input_scaling_and_statistics_are_not_trained(tmp_path):
    g = Graph(["n", 2])
    x = g.op("Add", g.op("Div", "x", g.random(2)), g.random(2))  # w0, w1
    x = g.op("MatMul", x, g.op("Transpose", g.random(3, 2)))  # w2
    x = g.op("BatchNormalization", x, *np.ones((4, 3), "f"))  # w3 to w6
    logits = g.dense(g.op("Relu", x), 3, 2)  # w7, w8
    found = trainable_weights(reloaded(g.model(logits), tmp_path), logits)
    assert sorted(found) == ["w2", "w3", "w4", "w7", "w8"]


def test_only_the_weights_of_the_file_change_and_they_keep_their_type(tmp_path):
    g = Graph([1, 2], "float16")
    model = g.model(g.dense("x", 2, 2))
    onnx.helper.set_model_props(model, {"owner": "vision team"})
    path = saved(model, tmp_path)
    onnx.save(onnx.load(path), path, save_as_external_data=True, size_threshold=0)
    new = onnx.load_from_string(with_weights(path, {"w1": np.array([1, 2], "f")}))
    assert (new.metadata_props, new.graph.input) == (model.metadata_props, model.graph.input)
    first, second = map(onnx.numpy_helper.to_array, new.graph.initializer)
    assert (first == onnx.numpy_helper.to_array(model.graph.initializer[0])).all()
    assert (second.dtype, second.tolist()) == ("float16", [1, 2])


def test_a_quantised_model_is_refused(tmp_path):
    model = shares_a_scale()
    with pytest.raises(InputError, match="quantised model cannot be retrained"):
        trainable_weights(reloaded(model, tmp_path), model.graph.output[0].name)
