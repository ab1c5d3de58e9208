import numpy as np
import pytest
import torch

import nccr
from nccr.detector.batch import Batch
from nccr.detector.detector import bundle_of, probe_of
from nccr.toolkit.autodiff.guard import Guard
from nccr.toolkit.autodiff.ops import NoGradientsError
from tests.conftest import GOLDEN


def case(name):
    detector, rows = nccr.load(GOLDEN / f"{name}.nccr"), np.load(GOLDEN / f"{name}.npz")
    batch = Batch(rows["x"][:70], {"gain": rows["gain"]} if "gain" in rows else {})
    statistics = probe_of(detector).read(batch)
    bundle = bundle_of(detector)
    return bundle, batch, statistics.logits, np.array(bundle.scorer.head_scores(statistics))


@pytest.mark.parametrize("name", sorted(path.stem for path in GOLDEN.glob("*.nccr")))
def test_it_scores_as_the_detector_does_and_every_head_has_a_slope(name):
    bundle, batch, logits, scores = case(name)
    x = torch.tensor(batch.x, requires_grad=True)
    answer = Guard(bundle)(x, batch.others)

    expected = np.hstack([logits, scores.T])
    np.testing.assert_allclose(answer.detach(), expected, rtol=0.01, atol=0.05)
    for head in answer[:, -len(scores) :].sum(dim=0):
        (slope,) = torch.autograd.grad(head, x, retain_graph=True)
        assert slope.isfinite().all()
        assert slope.any()


def test_fresh_noise_moves_the_scores_and_not_the_logits():
    bundle, batch, logits, _ = case("format-4")
    guard, x = Guard(bundle, fresh_noise=True), torch.tensor(batch.x)
    moved = (guard(x) != guard(x)).any(dim=0)
    assert not moved[: logits.shape[1]].any()
    assert moved[logits.shape[1]]


def test_a_guard_that_differs_from_the_detector_is_refused():
    bundle, batch, _, scores = case("format-4")
    Guard(bundle).verify(batch, scores)
    with pytest.raises(NoGradientsError, match="differ"):
        Guard(bundle).verify(batch, scores + 5)
