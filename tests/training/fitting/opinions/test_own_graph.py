import numpy as np
import pytest

from nccr.detector.batch import Batch
from nccr.detector.graph.load import Model
from nccr.detector.probe.opinion import OPINION, OpinionRunner
from nccr.toolkit.classifier import Classifier
from nccr.toolkit.modalities import modality_of
from nccr.toolkit.retraining.weights import trainable_weights
from nccr.training.fitting.opinions.own_graph import can_move, own_opinion
from tests.support import graphs
from tests.support.graphs import CPU

MODELS = {
    "plain": graphs.cnn(),
    "opset 9": graphs.cnn(opset=9),
    "one row": graphs.cnn(batch=1),
    "uint8": graphs.cnn(dtype="uint8"),
    "channels last": graphs.channels_last(),
}


def opened(model):
    x = graphs.rows_for(model)
    return Classifier.analyse(Model(model), Batch(x), CPU), x


def ask(classifier, opinion, x):
    return OpinionRunner(opinion, None, classifier.model_spec, CPU).add_to(Batch(x)).others[OPINION]


@pytest.mark.parametrize("name", MODELS)
def test_the_graph_moves_rows_as_numpy_does(name):
    classifier, x = opened(MODELS[name])
    moves = [move for move in modality_of(x).moves(x.shape) if can_move(classifier, move)]
    assert [move.name for move in moves] == ["flipped", "shifted"][name == "opset 9" :]
    for move in moves:
        found = ask(classifier, own_opinion(classifier, move, None), x)
        np.testing.assert_allclose(found, classifier.logits(move.apply(x)), rtol=1e-4, atol=1e-4)
        assert not np.allclose(found, classifier.logits(x), atol=0.01)


def test_a_twins_weights_go_into_the_opinion_and_not_into_the_model():
    classifier, x = opened(graphs.cnn())
    before = classifier.model.proto.SerializeToString()
    zeros = {k: 0 * w for k, w in trainable_weights(classifier.model, "logits").items()}
    assert not ask(classifier, own_opinion(classifier, None, zeros), x).any()
    assert classifier.model.proto.SerializeToString() == before
