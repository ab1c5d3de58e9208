import torch

from nccr.analysis.studies.fuzzing.deepxplore import constrained, rectangles


def test_deepxplore_changes_the_light_a_window_or_a_fleck():
    gradient = torch.stack([torch.full((1, 15, 15), -1.0), torch.full((1, 15, 15), 2.0)])
    light, window, fleck = constrained(gradient, rectangles(gradient, 1 / 3))
    assert light.equal(gradient)
    assert window.sum(dim=(1, 2, 3)).tolist() == [-25, 50]
    assert fleck.sum(dim=(1, 2, 3)).tolist() == [-9, 0]
