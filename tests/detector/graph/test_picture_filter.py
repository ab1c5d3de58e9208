import numpy as np
import pytest
import torch
from torch.nn import functional

from nccr.detector.batch import Batch
from nccr.detector.graph.picture_filter import PictureFilter
from nccr.detector.probe.run import Probe
from tests.support import graphs
from tests.support.graphs import CPU, answer_and_statistics, cnn, plan_for, rows_for, run_bare

MODELS = {
    "opset 7": cnn(opset=7),
    "opset 11": cnn(opset=11),
    "opset 21": cnn(opset=21),
    "batch 4": cnn(batch=4, flat_shape=[4, 20]),
    "float16": cnn(dtype="float16"),
    "uint8": cnn(dtype="uint8"),
    "channels last": graphs.channels_last(),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_copy_is_filtered_and_the_answer_is_not(name):
    model, rng, first = MODELS[name], np.random.default_rng(0), name != "channels last"
    x = rows_for(model, seed=2)
    kernel, bias = rng.normal(0.02, 0.05, (2, 2, 5, 5)), np.array([0.1, -0.2])
    noise = np.ones((1, *x.shape[1:]))
    plan = plan_for(model, noise, PictureFilter(kernel, bias, channels_first=first))
    outputs, statistics = answer_and_statistics(Probe(plan, CPU), Batch(x))

    pictures = torch.tensor(x if first else np.moveaxis(x, -1, 1)).double()
    padded = functional.pad(pictures, [2] * 4, mode="replicate")
    copy = functional.conv2d(padded, torch.tensor(kernel), torch.tensor(bias)).numpy() + 1
    copy = copy if first else np.moveaxis(copy, 1, -1)
    copy = (copy.clip(0, 255) if name == "uint8" else copy).astype(x.dtype)
    (expected,) = run_bare(model, copy)
    tolerance = (1e-5 if x.dtype == np.float32 else 1e-2) * np.abs(expected).max()
    np.testing.assert_allclose(statistics.noisy_logits, expected, atol=tolerance)
    np.testing.assert_allclose(outputs["logits"], run_bare(model, x)[0], rtol=1e-5, atol=1e-5)
