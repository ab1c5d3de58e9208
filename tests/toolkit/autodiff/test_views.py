from dataclasses import replace

import numpy as np
import pytest
import torch

import nccr
from nccr.detector.batch import Batch
from nccr.detector.detector import bundle_of, probe_of
from nccr.detector.errors import NoGradientsError
from nccr.toolkit.autodiff.views import differentiate_detector
from nccr.toolkit.classifier import Classifier
from nccr.toolkit.data.domain import Domain
from tests.conftest import GOLDEN
from tests.support.graphs import CPU


def case(name, spoil=lambda statistics: statistics, **options):
    detector, rows = nccr.load(GOLDEN / f"{name}.nccr"), np.load(GOLDEN / f"{name}.npz")
    batch = Batch(rows["x"][:70], {"gain": rows["gain"]} if "gain" in rows else {})
    bundle, statistics = bundle_of(detector), probe_of(detector).read(batch)
    classifier = replace(Classifier.of_bundle(bundle, CPU), sample=batch)
    view = differentiate_detector(
        bundle, classifier, spoil(statistics), Domain.of(batch.x), **options
    )
    return view.network, batch, bundle.scorer.head_scores(statistics.symbols()).numpy(), statistics


@pytest.mark.parametrize("name", sorted(path.stem for path in GOLDEN.glob("*.nccr")))
def test_it_scores_as_the_detector_does_and_every_head_has_a_gradient(name):
    network, batch, scores, statistics = case(name)
    x = torch.tensor(batch.x, requires_grad=True)
    answer = network(x, batch.others)

    np.testing.assert_allclose(
        answer.detach(), np.hstack([scores, statistics.logits]), rtol=0.01, atol=0.05
    )
    for head in answer[:, : scores.shape[1]].sum(dim=0):
        (gradient,) = torch.autograd.grad(head, x, retain_graph=True)
        assert gradient.isfinite().all()
        assert gradient.any()


def test_a_screens_heads_are_among_them():
    scorer = bundle_of(nccr.load(GOLDEN / "format-3.nccr")).scorer
    assert case("format-3")[2].shape[1] == len(scorer.heads) + len(scorer.screen.heads)


def test_fresh_noise_moves_the_scores_and_not_the_logits():
    network, batch, scores, _ = case("format-4", fresh_noise=True)
    x = torch.tensor(batch.x)
    moved = (network(x) != network(x)).any(dim=0)
    assert moved[0]
    assert not moved[scores.shape[1] :].any()


def test_a_view_that_differs_from_the_detector_is_refused():
    with pytest.raises(NoGradientsError, match="differ"):
        case("format-4", lambda seen: replace(seen, change=seen.change * 50))
