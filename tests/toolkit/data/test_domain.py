import numpy as np
import pytest

from nccr import InputError
from nccr.toolkit.data.domain import Domain
from nccr.toolkit.harmless import harmless_changes

RNG = np.random.default_rng(0)
PIXELS = RNG.integers(0, 256, (40, 3, 9, 9))
DEVIATION = np.array([0.2, 0.25, 0.5])[:, None, None]
PICTURES = {
    "0..1": (PIXELS / 255).astype(np.float32),
    "normalised": ((PIXELS / 255 - 0.45) / DEVIATION).astype(np.float32),
    "uint8, channels last": np.moveaxis(PIXELS, 1, -1).astype(np.uint8),
    "grey": (PIXELS[:, :1] / 255).astype(np.float32),
}


@pytest.mark.parametrize("x", PICTURES.values(), ids=PICTURES)
def test_pictures_map_to_their_8_bit_levels_and_back(x):
    domain = Domain.of(x)
    unit = domain.to_unit(x)
    assert domain.eight_bit
    np.testing.assert_allclose(
        np.moveaxis(unit, domain.modality.channel_axis, 1)[:, 0] * 255, PIXELS[:, 0], atol=1e-3
    )
    np.testing.assert_allclose(domain.from_unit(unit + 0.001), x, atol=1e-5)


@pytest.mark.parametrize("x", [*PICTURES.values(), RNG.normal(size=(40, 50)).astype(np.float32)])
def test_harmless_changes_are_small_and_keep_the_form(x):
    domain, rng = Domain.of(x), np.random.default_rng(0)
    limits = {"noise": 0.03, "retouching": 0.25, "heavy noise": 0.06}
    for name, change in harmless_changes(domain, 0.06, rng).items():
        changed = change(x)
        assert (changed.shape, changed.dtype) == (x.shape, x.dtype)
        assert 0.001 < np.abs(domain.to_unit(changed) - domain.to_unit(x)).mean() < limits[name]


def test_flat_pixels_share_a_range_and_a_tables_columns_do_not():
    flat = RNG.random((200, 5)).astype(np.float32) * np.float32([0, 1, 1, 1, 1])
    assert Domain.of(flat).span.ravel().tolist() == pytest.approx([1] * 5, rel=0.05)
    table = Domain.of(flat * np.float32([1, 1, 1, 10, 1000]))
    assert table.span.ravel().tolist() == pytest.approx([1, 1, 1, 10, 1000], rel=0.05)
    assert not table.eight_bit


def test_constant_data_is_refused():
    with pytest.raises(InputError, match="every value"):
        Domain.of(np.zeros((5, 4), np.float32))
