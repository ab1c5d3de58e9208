from types import SimpleNamespace

import numpy as np

from nccr.detector.graph.symbols import Symbol
from nccr.detector.heads.mlp import MlpHead


def test_it_scores_as_the_relu_network_does_up_to_a_constant():
    rng = np.random.default_rng(0)
    x, w1, b1, w2, b2, w3 = (rng.normal(size=s) for s in ((9, 5), (4, 5), 4, (3, 4), 3, 3))
    expected = np.maximum(np.maximum(x @ w1.T + b1, 0) @ w2.T + b2, 0) @ w3
    got = MlpHead.of(w1, b1, w2, b2, w3).score(SimpleNamespace(vector=Symbol.rows(x))).numpy()[:, 0]
    np.testing.assert_allclose(got - got[0], expected - expected[0], atol=1e-4)
