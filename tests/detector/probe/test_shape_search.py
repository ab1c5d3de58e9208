"""Models that declare an axis open, and take only one size on it."""

import numpy as np
import pytest

import nccr
from nccr.analysis.inspection import describe
from nccr.detector.batch import Batch
from nccr.detector.graph.inputs import read_inputs
from nccr.detector.probe.run import Probe
from tests.support.graphs import CPU, Graph, anatomy_of, cnn, plan_for, rows_for, run_bare, saved


def class_token(batch):
    g = Graph(["n", 4, 6])
    hidden = g.op(
        "Tanh", g.dense(g.op("Concat", g.random(1, 1, 6).repeat(batch, 0), "x", axis=1), 6, 8)
    )
    return g.model(g.dense(g.op("ReduceMean", hidden, axes=[1], keepdims=0), 8, 3))


def initial_state(batch):
    g = Graph(["n", 4, 6])
    steps, state = g.op("Transpose", "x", perm=[1, 0, 2]), np.zeros((1, batch, 5), "f")
    weights = g.random(1, 5, 6), g.random(1, 5, 5)
    g.op("RNN", steps, *weights, "", "", state, hidden_size=5, name=["", "last"])
    return g.model(g.dense(g.op("Relu", g.dense(g.op("Squeeze", "last", [0]), 5, 7)), 7, 3))


def picture_model(side, channels=3, flat=None, last=False):
    g, width = Graph(["n", "a", "b", "c"]), 2 * (side - 2) ** 2
    x = g.op("Sub", g.op("Transpose", "x", perm=[0, 3, 1, 2]) if last else "x", np.float32(0.5))
    x = g.op("Relu", g.op("Conv", x, g.random(2, channels, 3, 3)))
    x = g.op("Reshape", x, [flat, width]) if flat else g.op("Flatten", x)
    return g.model(g.dense(x, width, 4))


@pytest.mark.parametrize(
    ("model", "batch"),
    [
        (cnn(flat_shape=[8, 20]), 8),
        (cnn(flat_shape=[4, -1]), 4),
        (cnn(flat_shape=[100, 20]), 100),
        (class_token(7), 7),
        (initial_state(32), 32),
    ],
    ids=["Reshape", "as many as the classes", "large", "class token", "initial state"],
)
def test_a_baked_batch_is_found_and_any_number_of_rows_gets_the_models_answer(model, batch):
    plan, x = plan_for(model), rows_for(model, 3)
    assert plan.model_spec.batch == batch
    (got,) = Probe(plan, CPU).run(Batch(x))[0].values()
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = batch
    np.testing.assert_allclose(got, run_bare(model, x)[0], atol=1e-5)


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({"side": 16}, [3, 16, 16]),
        ({"side": 28, "channels": 1}, [1, 28, 28]),
        ({"side": 21, "channels": 1, "last": True}, [21, 21, 1]),
        ({"side": 39, "flat": -1}, [3, 39, 39]),  # A picture of 224 would make 36 rows.
        ({"side": 32, "flat": 8}, [3, 32, 32]),
    ],
)
def test_inspect_finds_the_one_size_that_the_model_takes(tmp_path, options, shape):
    assert describe(saved(picture_model(**options), tmp_path), CPU)["assumed_shape"] == shape


@pytest.mark.parametrize("flat", [None, -1, 8])
def test_rows_of_another_size_are_refused_with_the_size_that_works(tmp_path, flat):
    path = saved(picture_model(16, flat=flat), tmp_path)
    with pytest.raises(nccr.InputError, match=r"\[3, 30, 30\].*--size 16") as caught:
        nccr.fit(path, np.ones((500, 3, 30, 30), "f"))
    assert "ONNXRuntimeError" not in str(caught.value)
    with pytest.raises(nccr.InputError, match="--size 16"):
        describe(path, CPU, size=[30])


def test_a_size_that_is_not_found_is_asked_for():
    g = Graph(["n", 1, "height", "width"])
    model = g.model(g.dense(g.op("Relu", g.dense(g.op("Flatten", "x"), 7 * 9, 5)), 5, 3))
    with pytest.raises(nccr.InputError, match="give that with --size"):
        anatomy_of(model, np.ones((1, 1, 8, 8), "f"))


def test_a_segmenter_is_not_shrunk_into_a_classifier():
    g = Graph(["n", 1, "height", "width"])
    hidden = g.op("Relu", g.op("Conv", "x", g.random(2, 1, 3, 3)))
    model = g.model(g.op("Conv", hidden, g.random(3, 2, 1, 1)))
    with pytest.raises(nccr.InputError, match="classifiers only"):
        anatomy_of(model, np.ones((1, 1, 8, 8), "f"))


def test_open_channels_are_those_of_the_first_convolution():
    assert read_inputs(picture_model(8, channels=1))[0][0].row_shape == (1, -1, -1)


def test_open_channels_without_a_convolution_are_found_too(tmp_path):
    g = Graph(["n", "channels", "height", "width"])
    model = g.model(g.dense(g.op("Relu", g.dense(g.op("Flatten", "x"), 784, 5)), 5, 3))
    assert describe(saved(model, tmp_path), CPU)["assumed_shape"] == [1, 28, 28]
    with pytest.raises(nccr.InputError, match=r"runs on \[1, 28, 28\].*shape declared"):
        anatomy_of(model, np.ones((1, 3, 28, 28), "f"))
