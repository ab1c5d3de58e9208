import numpy as np

from nccr.toolkit.data.benign import retouch
from nccr.toolkit.data.domain import Domain


def test_sound_is_shifted_in_time_and_a_table_is_not():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 0.01, (30, 1, 400)).astype(np.float32)
    x[..., 200] = rng.uniform(0.8, 1, (30, 1))
    clips, table = (
        retouch(x, Domain.of(x, sound=sound), rng).argmax(axis=2) for sound in (True, False)
    )
    assert 10 < np.abs(clips - 200).max() <= 20
    assert (table == 200).all()
