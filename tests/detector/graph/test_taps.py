import pytest

from nccr import InputError
from nccr.detector.graph.index import GraphIndex
from nccr.detector.graph.taps import find_taps
from nccr.detector.probe.tap_sizes import MAX_TAPS
from tests.support.graphs import Graph, anatomy_of, channels_last, cnn, mlp


def taps(model):
    return find_taps(GraphIndex(model.graph), model.graph.output[0].name)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        pytest.param(cnn(), {"first": 1, "second": 1}, id="a flattened map keeps its channels"),
        pytest.param(channels_last(), {"hidden": 3}, id="channels last"),
        pytest.param(mlp("Sign"), {"hidden": -1}, id="no usual activation"),
        pytest.param(mlp(head="Relu"), {"hidden": -1}, id="the head's Relu is no tap"),
    ],
)
def test_taps_and_their_channel_axes(model, expected):
    assert taps(model) == expected


def test_a_deep_model_gets_a_few_taps_that_end_with_the_last():
    g, x = Graph(["n", 4]), "x"
    for depth in range(20):
        x = g.op("Relu", g.dense(x, 4, 4), name=f"layer{depth}")
    chosen = [tap.name for tap in anatomy_of(g.model(g.dense(x, 4, 2))).taps]
    assert len(chosen) == MAX_TAPS
    assert chosen[-1] == "layer19"


def test_a_linear_model_is_refused():
    g = Graph(["n", 4])
    with pytest.raises(InputError, match="no hidden neurons"):
        taps(g.model(g.op("Softmax", g.dense("x", 4, 3))))
