import numpy as np
import pytest

from nccr.toolkit.data.domain import Domain
from nccr.toolkit.harmless import corruptions, harmless_changes
from nccr.toolkit.modalities import Sound


def test_sound_is_shifted_in_time_and_a_table_is_not():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 0.01, (30, 1, 400)).astype(np.float32)
    x[..., 200] = rng.uniform(0.8, 1, (30, 1))
    clips, table = (
        harmless_changes(Domain.of(x, origin), 0.01, rng)["retouching"](x).argmax(axis=2)
        for origin in (Sound, None)
    )
    assert 10 < np.abs(clips - 200).max() <= 20
    assert (table == 200).all()


@pytest.mark.parametrize(
    ("shape", "origin", "first"),
    [((3, 8, 8), None, "JPEG 75"), ((400,), Sound, "Gain -15%"), ((12,), None, "Gain -15%")],
)
def test_every_corruption_changes_the_rows_and_keeps_them_in_range(shape, origin, first):
    rng = np.random.default_rng(0)
    x = rng.random((40, *shape), np.float32)
    found = corruptions(Domain.of(x, origin), 0.1, rng)
    assert found[0].name == first
    for each in found:
        changed = each.change(x)
        assert (changed.shape, changed.dtype) == (x.shape, x.dtype)
        assert 0 < np.abs(changed - x).mean() < 0.4
        assert x.min() - 1e-6 <= changed.min() <= changed.max() <= x.max() + 1e-6
