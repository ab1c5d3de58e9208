import numpy as np
import pytest
import torch

from nccr.detector.batch import Batch
from nccr.detector.errors import NoGradientsError
from nccr.detector.graph.load import Model
from nccr.detector.probe.run import Probe
from nccr.toolkit.autodiff.ops import OPS
from nccr.toolkit.classifier import Classifier
from nccr.toolkit.data.domain import Domain
from tests.support.graphs import CPU, baked_token, cnn, mlp, plan_for, rows_for


def opened(model):
    x = rows_for(model)
    return Classifier.analyse(Model(model), Batch(x), CPU), x


@pytest.mark.parametrize(
    "model", [cnn(batch=1, flat_shape=[1, 20]), baked_token(), mlp(classes=1, head="Sigmoid")]
)
def test_the_runtime_the_probe_and_torch_agree_on_any_batch(model):
    classifier, x = opened(model)
    wanted, (neurons, logits) = (
        Probe(plan_for(model), CPU).read(Batch(x)),
        classifier.neurons(Batch(x)),
    )
    in_torch = classifier.differentiable(Domain.of(x), neurons=True).network(torch.tensor(x))

    np.testing.assert_allclose(classifier.logits(Batch(x)), wanted.logits, atol=1e-5)
    np.testing.assert_allclose(neurons, wanted.activation, atol=1e-5)
    np.testing.assert_allclose(in_torch, np.hstack([logits, neurons]), atol=1e-5)
    assert classifier.predict(Batch(x)).tolist() == logits.argmax(axis=1).tolist()


def test_a_wrong_op_in_the_interpreter_is_noticed(monkeypatch):
    classifier, x = opened(cnn())
    monkeypatch.setitem(OPS, "Relu", OPS["Abs"])
    with pytest.raises(NoGradientsError, match="differ from onnxruntime"):
        classifier.differentiable(Domain.of(x))


def test_without_torch_the_error_says_how_to_get_it(no_gradients):
    classifier, x = opened(cnn())
    with pytest.raises(NoGradientsError, match="train extra"):
        classifier.differentiable(Domain.of(x))
