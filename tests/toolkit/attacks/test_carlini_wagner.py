import pytest
import torch

from nccr.toolkit.attacks.carlini_wagner import carlini_wagner_l0, carlini_wagner_linf


@pytest.mark.parametrize("scale", [1, 1000])
def test_linf_nears_the_least_change_at_any_scale_of_logits(linear, scale):
    model = linear(eight_bit=False)
    model.weights *= scale
    model.biases *= scale
    change, lead = model.attack(carlini_wagner_linf(stepsize=0.02, steps=120))
    assert (lead[1:] > 0).all()
    assert (change[1:].flatten(1).abs().amax(dim=1) < 1.2 * scale * model.least_change(1)).all()
    assert not change[0].any()
    assert model.queries[1:].max() < model.queries[0]


@pytest.mark.parametrize(("shape", "axis"), [((3, 6, 6), 1), ((6, 6, 3), 3), ((108,), None)])
def test_l0_changes_very_few_pixels(linear, shape, axis):
    change, lead = linear(shape).attack(carlini_wagner_l0(steps=120, channel_axis=axis))
    changed = change != 0 if axis is None else change.any(dim=axis)
    assert (lead[1:] > 0).all()
    assert changed.flatten(1).sum(dim=1).max() <= 2
    assert not change[0].any()


def test_l0_returns_its_last_success_when_it_has_frozen_too_much():
    def needs_five(unit, rows=None):
        return torch.stack([torch.full((len(unit),), 4.5), unit.sum(dim=1)], dim=1)

    moved = carlini_wagner_l0(share=0.6)(needs_five, torch.zeros(1, 50), torch.tensor([0]))
    assert moved.sum() > 4.5
    assert moved.count_nonzero() == 5


@pytest.mark.parametrize(
    "method", [carlini_wagner_linf(stepsize=0.1, steps=20), carlini_wagner_l0(steps=20)]
)
def test_a_model_with_no_slope_leaves_rows_unchanged(linear, method):
    model = linear()
    model.weights *= 0
    model.biases = torch.eye(3)[model.classes]
    assert not model.attack(method)[0].any()
