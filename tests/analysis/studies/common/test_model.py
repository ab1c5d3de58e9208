import numpy as np
import pytest
import torch

from nccr import InputError
from nccr.analysis.studies.common.model import open_studied_model
from tests.support import graphs
from tests.support.studies import two_layers


def test_a_neuron_is_what_the_next_layer_reads(context, tmp_path):
    path = graphs.saved(two_layers([[1, -1], [2, 1]], [[1, 0], [0, 3]]), tmp_path)
    x = np.array([[1, 1], [1, 2]], "f")
    neurons, logits = open_studied_model(path, x, context)[0].neurons(x)
    assert (neurons.tolist(), logits.tolist()) == ([[3, 0], [5, 1]], [[3, 0], [5, 3]])


@pytest.mark.parametrize(
    "make",
    [graphs.cnn, lambda: graphs.cnn(batch=1), graphs.channels_last, graphs.baked_token, graphs.mlp],
)
def test_torch_and_onnxruntime_read_the_same_neurons(make, context, tmp_path):
    x = graphs.rows_for(model := make(), 12)
    classifier, rows = open_studied_model(graphs.saved(model, tmp_path), x, context)
    sample = classifier.draw(rows, 12)
    unit = torch.tensor(sample.domain.to_unit(sample.x))
    got = classifier.differentiable(sample.domain, neurons=True).unrounded(unit)
    classes = classifier.model_spec.classes
    got = got[:, classes:], got[:, :classes]
    for ours, wanted in zip(got, classifier.neurons(sample.x), strict=True):
        np.testing.assert_allclose(ours.numpy(), wanted, atol=1e-4)
    assert "has no labels" in context.warnings[0]


def test_a_model_that_computes_nan_is_named(context, tmp_path):
    path = graphs.saved(two_layers([[1e30, 1], [1, 1]], np.eye(2)), tmp_path)
    classifier, _ = open_studied_model(path, np.eye(2, dtype="f") * 1e-20, context, "wild")
    with pytest.raises(InputError, match="wild computes NaN or infinity"):
        classifier.neurons(np.full((1, 2), 1e30, "f"))
