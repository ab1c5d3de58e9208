from math import inf

import numpy as np
import pytest
import torch
from art.estimators.classification import PyTorchClassifier
from art.metrics import clever_t

from nccr.analysis.studies.robustness.clever import clever, in_ball, upper_end
from tests.support.digits import network


@pytest.mark.parametrize(("norm", "distance"), [(1, 3.5 / 4), (2, 3.5 / 5), (inf, 3.5 / 7)])
def test_on_a_linear_model_it_is_the_distance_to_the_nearest_boundary(norm, distance):
    # At (0.5, 0.5) class 0 leads class 1 by 3.5, with the slope (3, 4). Class 2 is nearer in
    # logits, but further in distance.
    weights, bias = torch.tensor([[3.0, 0, 3], [4, 0, 3.9]]), torch.tensor([0, 0, -0.2])
    row, rng = np.full(2, 0.5, "f"), np.random.default_rng(0)
    assert clever(lambda x: x @ weights + bias, row, norm, 5, rng) == pytest.approx(distance)
    assert clever(lambda x: x @ weights + bias, row, norm, 0.1, rng) == 0.1


@pytest.mark.parametrize("norm", [1, 2, inf])
def test_points_fill_the_ball_evenly(norm):
    sizes = np.linalg.norm(in_ball(4000, 3, norm, np.random.default_rng(0)), norm, axis=1)
    assert sizes.max() <= 1
    assert (sizes < 0.5).mean() == pytest.approx(1 / 8, abs=0.02)


def test_the_fit_finds_an_end_beyond_the_samples():
    maxima = 10 - np.random.default_rng(0).weibull(3, 3000)
    assert maxima.max() < upper_end(maxima) == pytest.approx(10, abs=0.03)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("norm", "radius"), [(1, 8), (2, 2), (inf, 0.3)])
def test_it_agrees_with_arts(norm, radius, unseen):
    theirs = PyTorchClassifier(
        network(), torch.nn.CrossEntropyLoss(), (1, 8, 8), 10, clip_values=(0, 1), device_type="cpu"
    )
    np.random.seed(0)
    rng, ratios = np.random.default_rng(0), []
    for row in unseen[0][:5]:
        other = int(network()(torch.tensor(row[None]))[0].argsort()[-2])
        wanted = clever_t(theirs, row, other, 20, 8, radius, norm, pool_factor=20)
        ratios.append(clever(network(), row, norm, radius, rng, batches=20, runners_up=1) / wanted)
        assert wanted < radius
    assert np.median(np.abs(np.log(ratios))) < 0.1
