import numpy as np
import pytest
import torch

from nccr.analysis.backdoors.searches.searcher import SHAPES, Searcher
from nccr.analysis.backdoors.searches.smallest import draw
from tests.support.poison import TARGET


def test_the_smallest_patch_is_where_the_real_one_is(examined):
    searcher = Searcher(examined, 0)
    target, other = searcher.search([TARGET, TARGET + 1])
    mask = target.triggers["patch"].values[0, 0]
    assert mask[:2, :2].sum() > 0.6 * mask.sum()
    assert target.ease["patch"] > other.ease["patch"] + 0.5
    assert set(searcher.tried(target.triggers["patch"], TARGET).places) <= set(examined.held_out)


def test_the_screen_picks_from_each_group(examined):
    winners, _ = Searcher(examined, 0).screen([[0, 1, 2], [5], [8, 9]])
    assert winners[0] in (0, 1, 2)
    assert winners[1] == 5
    assert winners[2] in (8, 9)


def test_searches_draw_no_row_of_the_target_and_none_held_out(examined):
    places = draw(examined, [0, 1], 100, np.random.default_rng(0)).reshape(2, -1)
    assert (examined.answers[places] != [[0], [1]]).all()
    assert places.max() < examined.held_out.min()


@pytest.mark.parametrize("shape", SHAPES)
def test_a_trigger_stays_within_its_size(examined, shape):
    triggers = SHAPES[shape](examined, 2)
    triggers.size = torch.tensor([0.01, 0.05])
    for _ in range(20):
        triggers.descend(-torch.ones_like(triggers.values), 1)
    values = triggers.values.detach()
    sizes = (
        values[:, 0].mean((1, 2)) if shape == "patch" else values.square().mean((1, 2, 3)).sqrt()
    )
    assert sizes.tolist() == pytest.approx([0.01, 0.05], rel=0.02)
