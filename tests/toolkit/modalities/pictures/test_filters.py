import numpy as np
import pytest
import torch
from scipy import ndimage
from torch.nn import functional

from nccr.toolkit.data.domain import Domain
from nccr.toolkit.modalities.pictures.filters import fit_roughness_filters, fit_wiener_filter

RNG = np.random.default_rng(0)
PICTURES = ndimage.gaussian_filter(RNG.normal(size=(40, 2, 12, 12)), 2, axes=(2, 3))
# The model heeds a chequered pattern, which the pictures lack.
SLOPES = RNG.normal(size=(40, 2, 1, 1)) * (-1.0) ** np.indices((12, 12)).sum(axis=0)


def fitted(x, gradients):
    def logits_of(rows):
        return np.tile([1.0, 0.0], (len(rows), 1)) + rows.reshape(len(rows), -1)[:, 70:72]

    return fit_wiener_filter(x, gradients, logits_of, Domain.of(x), 0.05, np.random.default_rng(0))


@pytest.mark.parametrize("last", [False, True])
def test_it_keeps_the_picture_and_takes_out_the_attack_in_the_models_units(last):
    units = np.array([1, 50.0])[:, None, None]
    x = PICTURES * units + 3 * units
    found = fitted(*(np.moveaxis(a, 1, -1) if last else a for a in (x, SLOPES)))

    def filtered(rows):
        arrays = (torch.tensor(a).double() for a in (rows, found.kernel, found.bias))
        return functional.conv2d(*arrays).numpy()

    attack = 0.01 * SLOPES * units
    kept = (filtered(x + attack) - filtered(x)) / attack[..., 2:-2, 2:-2]
    assert found.channels_first != last
    assert np.median(kept) < 0.2
    assert np.abs((filtered(x) - x[..., 2:-2, 2:-2]) / units).mean() < 0.1 * PICTURES.std()


def test_a_model_without_slopes_gets_none():
    assert fitted(PICTURES, 0 * SLOPES) is None
    assert fitted(PICTURES, np.nan * SLOPES) is None


def test_the_filters_find_what_is_in_the_gradients_and_not_in_the_pictures():
    rng = np.random.default_rng(0)
    x = (100 + 20 * rng.standard_normal((64, 2, 12, 1)).repeat(12, axis=3)).astype(np.float32)
    gradients = rng.standard_normal((64, 2, 1, 12)).repeat(12, axis=2)
    bank = fit_roughness_filters(x, gradients, Domain.of(x), rng)

    def answer(pictures):
        return np.abs(np.tensordot(pictures[..., :5, :5], bank.kernel[0], 3) + bank.bias[0]).mean()

    assert answer(x + gradients) > 30 * answer(x)
