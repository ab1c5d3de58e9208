import numpy as np
import pytest
import torch

from nccr.detector.batch import Batch
from nccr.detector.graph.load import Model
from nccr.detector.probe.run import Probe
from nccr.toolkit.autodiff.network import Network
from nccr.toolkit.autodiff.ops import OPS, NoGradientsError
from tests.support.graphs import CPU, baked_token, cnn, mlp, plan_for, rows_for


def network_and_truth(model):
    plan, x = plan_for(model), rows_for(model)
    network = Network(Model(model), plan.model_spec, batched=plan.route.batched)
    return network, x, Probe(plan, CPU).run(Batch(x))[1].logits


@pytest.mark.parametrize(
    "model", [cnn(batch=1, flat_shape=[1, 20]), baked_token(), mlp(classes=1, head="Sigmoid")]
)
def test_it_takes_any_batch(model):
    network, x, logits = network_and_truth(model)
    np.testing.assert_allclose(network(torch.tensor(x)), logits, atol=1e-5)


def test_a_wrong_op_is_noticed(monkeypatch):
    network, x, logits = network_and_truth(cnn())
    network.verify(Batch(x), logits)
    monkeypatch.setitem(OPS, "Relu", OPS["Abs"])
    with pytest.raises(NoGradientsError, match="differ from onnxruntime"):
        network.verify(Batch(x), logits)
