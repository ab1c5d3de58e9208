import numpy as np

from nccr.training.scan.labels.mixture import poison_log_odds
from tests.support.poison import f1


def rows_of(position):
    rng, poison = np.random.default_rng(0), np.arange(600) < 100
    usual = rng.uniform(size=1200) * (rng.uniform(size=1200) < 0.03)
    foreignness = np.where(poison, rng.uniform(size=600), usual[:600])
    return poison, foreignness, rng.normal(position * poison), usual[600:]


def test_a_faint_mark_and_foreignness_together_beat_each_alone():
    poison, foreignness, positions, usual = rows_of(3)
    found = poison_log_odds(foreignness, positions, positions[poison], usual) > 0

    assert f1(found, poison) > 0.96 > max(f1(positions > 2, poison), f1(foreignness > 0, poison))


def test_a_plain_mark_counts_on_a_row_that_looks_like_its_label():
    poison, foreignness, positions, usual = rows_of(15)
    foreignness[:5] = 0

    assert f1(poison_log_odds(foreignness, positions, positions[poison], usual) > 0, poison) == 1
