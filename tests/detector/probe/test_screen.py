import numpy as np
import pytest
import torch

from nccr import InputError
from nccr.detector.batch import Batch
from nccr.detector.graph.picture_filter import PictureFilter
from nccr.detector.probe import screen
from nccr.detector.probe.run import Probe, statistic
from tests.detector.graph.test_picture_filter import MODELS
from tests.support.graphs import CPU, cnn, plan_for, rows_for, run_bare

KERNEL, BIAS = np.random.default_rng(0).normal(0, 1, (3, 2, 5, 5)), np.array([0.1, -0.2, 0])


def screened(model, first=True):
    bank = PictureFilter(KERNEL, BIAS, first)
    return screen.with_screen(plan_for(model), bank, 1, Batch(rows_for(model)), CPU)


@pytest.mark.parametrize("name", MODELS)
def test_a_screen_has_the_untouched_answer_and_the_roughness(name):
    model, first = MODELS[name], name != "channels last"
    x, plan = rows_for(model, 70, seed=2), screened(model, first)
    names = [statistic("roughness"), statistic("activation")]
    outputs, (roughness, activation) = Probe(plan, CPU, screen=True).run(Batch(x), names)
    statistics = Probe(plan, CPU).read(Batch(x))

    pictures = torch.tensor(x if first else np.moveaxis(x, -1, 1)).double()
    square = torch.conv2d(pictures, torch.tensor(KERNEL), torch.tensor(BIAS)).numpy() ** 2
    wanted = np.hstack([np.log(square.mean((2, 3)) + 1e-6), np.log(square + 0.01).mean((2, 3))])
    np.testing.assert_allclose(roughness, wanted, atol=2e-3)
    np.testing.assert_allclose(statistics.roughness, wanted, atol=2e-3)
    np.testing.assert_allclose(outputs["logits"], run_bare(model, x)[0], rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(activation, statistics.activation[:, -5:], 1e-3, 1e-3)


def test_a_screen_that_disagrees_with_the_probe_is_refused(monkeypatch):
    monkeypatch.setattr(screen, "rows_first", lambda editor, tap: editor.add("Neg", tap.name))
    with pytest.raises(InputError, match=r"activation differs.*without --fast"):
        screened(cnn())
