import pytest
import torch

from nccr.toolkit.attacks.descent import Planes
from nccr.toolkit.attacks.smooth import (
    low_frequency,
    low_resolution,
    mixed,
    smoothed,
    then,
    to_boundary,
    to_usual_margin,
)
from nccr.toolkit.attacks.standard import fgsm, pgd

EPSILON = 16 / 255
SHAPES = {
    "channels first": ((3, 12, 12), 1),
    "channels last": ((12, 12, 3), 3),
    "sound": ((400,), None),
}
SMOOTH = {
    "smoothed": lambda planes: smoothed(planes, epsilon=EPSILON, sigma=1.5, steps=5),
    "low resolution": lambda planes: low_resolution(planes, epsilon=EPSILON, factor=4, steps=5),
    "low frequency": lambda planes: low_frequency(planes, epsilon=EPSILON, share=0.3, steps=5),
}


def likeness_of_neighbours(change, planes):
    change = planes.of(change)
    return (change[..., 1:] * change[..., :-1]).mean() / change.square().mean()


@pytest.mark.parametrize("layout", SHAPES)
@pytest.mark.parametrize("attack", SMOOTH)
def test_it_fools_the_model_within_epsilon_without_the_grain_of_pgd(attack, layout, linear):
    shape, axis = SHAPES[layout]
    model, planes = linear(shape), Planes(axis)
    change, lead = model.attack(SMOOTH[attack](planes))

    assert (lead[1:] > 0).all()
    assert change.abs().max() <= EPSILON + 1e-6
    assert likeness_of_neighbours(change, planes) > 0.5
    assert likeness_of_neighbours(model.attack(pgd(epsilon=EPSILON))[0], planes) < 0.2


def test_an_attack_is_scaled_back_to_the_margin_that_the_row_had(linear):
    model = linear(eight_bit=False)
    assert model.attack(fgsm(epsilon=0.05))[1][1:].min() > 3
    _, lead = model.attack(to_usual_margin(fgsm(epsilon=0.05)))
    assert ((lead[1:] >= 1) & (lead[1:] < 1.3)).all()


def test_an_attack_is_scaled_back_to_the_boundary_in_spite_of_rounding(linear):
    model = linear()
    _, lead = model.attack(to_boundary(fgsm(epsilon=EPSILON)))
    assert ((lead[1:] >= 0) & (lead[1:] < 0.1)).all()


def test_a_lossy_change_comes_after_the_attack(linear):
    model = linear()
    change, _ = model.attack(then(fgsm(epsilon=EPSILON), lambda unit: unit * 0))
    torch.testing.assert_close(change, -model.x)


def test_each_row_of_a_mix_gets_one_attack_and_keeps_its_other_inputs(linear):
    model = linear()
    change, lead = model.attack(mixed([fgsm(epsilon=8 / 255), fgsm(epsilon=16 / 255)]))
    sizes = (255 * change.flatten(1).abs().amax(dim=1)).round()
    assert set(sizes.tolist()) == {8, 16}
    assert (lead[1:] > 0).all()
