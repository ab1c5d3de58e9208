from types import SimpleNamespace

import numpy as np

from nccr.training.fitting.clean_heads import fit_novelty


def test_novelty_minds_a_step_across_the_clean_rows_more_than_one_along_them():
    rng = np.random.default_rng(0)
    along = np.ones(200)
    across = along * (-1) ** np.arange(200)
    rows = rng.normal(size=(2000, 1)) * along + rng.normal(0, 0.2, (2000, 200))
    head = fit_novelty(rows[:1000].astype(np.float32))

    def score(vector):
        return head.score(SimpleNamespace(vector=vector.astype(np.float32)))

    threshold = np.quantile(score(rows[1000:]), 0.99)
    assert (score(rows[1000:] + along / 2) > threshold).mean() < 0.03
    assert (score(rows[1000:] + across / 2) > threshold).mean() > 0.99
