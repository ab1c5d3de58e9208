import numpy as np
import pytest
import torch

from nccr.toolkit.attacks.base import Differentiable
from nccr.toolkit.attacks.jsma import jsma
from nccr.toolkit.attacks.standard import carlini_wagner, deepfool, fgsm, pgd
from nccr.toolkit.attacks.suite import choose_epsilons
from nccr.toolkit.data.domain import Domain
from tests.support.digits import UNSEEN_ROWS, digits, network

# Pixels as a model might take them after mean and deviation, to show that units do not matter.
LOW, SPAN = -2.0, 5.0


def attack(method, model=None):
    """The share that succeeded, and each success's change in steps of 1/255."""
    x = LOW + SPAN * np.round(digits()[0][UNSEEN_ROWS][:60] * 255) / np.float32(255)

    def logits(rows):
        return (model or network())((torch.as_tensor(rows) - LOW) / SPAN)

    torch.manual_seed(0)
    classes = logits(x).argmax(dim=1).numpy()
    moved = Differentiable(logits, Domain.of(x)).attack(method, x, classes)
    assert LOW <= moved.min() <= moved.max() <= LOW + SPAN
    steps = (moved - x).reshape(len(x), -1) / SPAN * 255
    np.testing.assert_allclose(steps, steps.round(), atol=1e-3)
    fooled = logits(moved).argmax(dim=1).numpy() != classes
    return fooled.mean(), steps[fooled].round()


@pytest.mark.parametrize("method", [fgsm(epsilon=51 / 255), pgd(epsilon=51 / 255)])
def test_dense_attacks_succeed_within_their_epsilon(method):
    success, steps = attack(method)
    assert success > 0.8
    assert np.abs(steps).max() == 51


@pytest.mark.parametrize("method", [fgsm(epsilon=0.2), pgd(epsilon=0.2)])
def test_large_logits_do_not_hide_the_gradient(method):
    assert attack(method, lambda x: 1000 * network()(x))[0] > 0.8


@pytest.mark.parametrize("method", [deepfool(), carlini_wagner(stepsize=0.2)])
def test_minimal_attacks_survive_rounding_and_move_less_than_pgd(method):
    success, steps = attack(method)
    assert success > 0.8
    widest = np.linalg.norm(attack(pgd(epsilon=51 / 255))[1], axis=1).mean()
    assert np.linalg.norm(steps, axis=1).mean() < 0.75 * widest


def test_a_failed_carlini_wagner_is_not_a_blank_success():
    assert attack(carlini_wagner(stepsize=1e-6, steps=2, searches=1))[0] == 0


def test_jsma_changes_few_values():
    success, steps = attack(jsma(max_share=0.125))
    assert success > 0.6
    assert np.count_nonzero(steps, axis=1).max() <= 8


def test_jsma_works_with_one_logit():
    def even_or_odd(x):
        lead = network()(x)[:, ::2].logsumexp(1) - network()(x)[:, 1::2].logsumexp(1)
        return torch.stack([torch.zeros_like(lead), lead], dim=1)

    assert attack(jsma(), even_or_odd)[0] > 0.6


@pytest.mark.parametrize(
    ("failures", "smallest", "largest"), [(0, 1, 16), (2, 4, 64), (99, 32, 76)]
)
def test_epsilons_start_where_pgd_starts_to_work(failures, smallest, largest):
    rates = iter([0.1] * failures + [0.9])
    epsilons = choose_epsilons(lambda method: next(rates), Domain.of(digits()[0]))
    assert (epsilons[0], epsilons[-1]) == pytest.approx((smallest / 255, largest / 255))
