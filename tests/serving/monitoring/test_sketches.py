import numpy as np
import pytest

from nccr.serving.monitoring.sketches import BITS, Sketcher

sketches = Sketcher(0)


def share_apart(first, second):
    return (first.fingerprint ^ second.fingerprint).bit_count() / BITS


@pytest.mark.parametrize("shape", [(1, 8, 8), (1000,), (1, 150_000), (3, 40, 50), (40, 50, 3)])
def test_bits_differ_with_the_angle_and_not_with_scale_or_offset(shape):
    rng = np.random.default_rng(0)
    a, far = rng.random((2, *shape))
    own, *others = sketches(np.stack([a, a * 255 - 7, a + rng.normal(0, 0.01, shape), far]))
    scaled, close, distant = (share_apart(own, other) for other in others)
    assert scaled < 0.01
    assert close < 0.05
    assert 0.35 < distant < 0.65


def test_noise_on_a_smooth_picture_hardly_moves_it():
    picture = np.sin(np.add.outer(np.arange(96) / 9, np.arange(96) / 14))[None, None] / 4
    noisy = picture + np.random.default_rng(0).normal(0, 8 / 255, (2, 3, 96, 96))
    assert share_apart(*sketches(noisy)) < 0.05


def test_flat_and_short_rows_have_none():
    rng = np.random.default_rng(0)
    for x in (np.ones((1, 1000), "uint8"), rng.random((1, 1, 63)), rng.random((1, 511))):
        assert sketches(x) == [None]
