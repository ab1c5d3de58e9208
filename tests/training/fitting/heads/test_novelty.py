from types import SimpleNamespace

import numpy as np

from nccr.detector.graph.symbols import Symbol
from nccr.training.fitting.heads.novelty import fit_novelty_head


def test_novelty_minds_a_step_across_the_clean_rows_more_than_one_along_them():
    rng = np.random.default_rng(0)
    along = np.ones(200)
    across = along * (-1) ** np.arange(200)
    rows = rng.normal(size=(2000, 1)) * along + rng.normal(0, 0.2, (2000, 200))
    examples = SimpleNamespace(negatives=rows[:1000], feature_map=SimpleNamespace(neurons=200))
    head = fit_novelty_head(examples)

    def score(vector):
        return head.score(SimpleNamespace(vector=Symbol.rows(vector))).numpy()

    threshold = np.quantile(score(rows[1000:]), 0.99)
    assert (score(rows[1000:] + along / 2) > threshold).mean() < 0.03
    assert (score(rows[1000:] + across / 2) > threshold).mean() > 0.99
