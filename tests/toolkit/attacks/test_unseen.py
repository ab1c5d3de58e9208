import numpy as np
import pytest
import torch

from nccr.analysis.evaluation.options import HELD_OUT
from nccr.toolkit.attacks.descent import Planes
from nccr.toolkit.attacks.standard import pgd
from nccr.toolkit.attacks.suite import held_out_suite, training_suite
from nccr.toolkit.attacks.unseen import eot, patch, transferred, warp
from nccr.toolkit.data.domain import Domain
from tests.support.digits import UNSEEN_ROWS, digits, network

PICTURES = Planes(1)


def test_a_patch_changes_one_square_and_nothing_else(linear):
    change, lead = linear((3, 12, 12)).attack(patch(PICTURES, steps=10))
    touched = change.ne(0).any(dim=1)
    assert (lead[1:] > 0).all()
    assert (
        touched.any(dim=1).sum(dim=1).tolist() == touched.any(dim=2).sum(dim=1).tolist() == [3] * 6
    )


def test_a_warp_moves_pixels_and_adds_nothing(linear):
    model = linear((3, 32, 32))
    assert (model.attack(warp(PICTURES, steps=10))[1][1:] > 0).all()
    model.x = torch.full_like(model.x, 100 / 255)
    assert model.attack(warp(PICTURES, steps=10))[0].abs().max() < 1e-6


def test_a_transferred_attack_never_asks_the_model(linear):
    model, surrogate = linear(), linear()
    moved = transferred(surrogate, epsilon=0.05, steps=5)(model, model.x, model.classes)
    assert not model.queries.any()
    assert (moved - model.x).abs().max() == pytest.approx(0.05)
    assert (model(moved).argmax(dim=1) != model.classes)[1:].all()


def test_eot_survives_a_move_better_than_pgd():
    x, y = (torch.tensor(each[UNSEEN_ROWS][:200]) for each in digits())

    def model(unit, rows=None):
        return network()(torch.nn.functional.avg_pool2d(unit, 1, 3))

    def fooled_once_moved(method):
        torch.manual_seed(0)
        large = torch.nn.functional.interpolate(x, scale_factor=3)
        return (model(method(model, large, y).roll(-1, 3)).argmax(dim=1) != y).float().mean()

    assert fooled_once_moved(eot(PICTURES, epsilon=0.2, steps=20)) > 0.5
    assert fooled_once_moved(pgd(epsilon=0.2)) < 0.25


@pytest.mark.parametrize("brief", [False, True])
def test_fit_runs_none_of_the_held_out_families(brief):
    domain = Domain.of(digits()[0])
    assert tuple(each.family for each in held_out_suite(0.1, domain, network())) == HELD_OUT[:4]
    trained = training_suite([0.05, 0.1], domain, brief=brief)
    assert not [each.name for each in trained for family in HELD_OUT if family in each.name]


def test_a_table_gets_only_the_attacks_that_suit_it():
    domain = Domain.of(np.random.default_rng(0).random((50, 12), np.float32))
    assert [each.family for each in held_out_suite(0.1, domain, network())] == ["Transfer"]
    assert {"JPEG", "Smoothed"}.isdisjoint(each.family for each in training_suite([0.1], domain))
