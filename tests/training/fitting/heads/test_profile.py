import numpy as np
import pytest

import nccr
from tests.support.graphs import Graph, saved

CLASSES, WIDTH = 300, 24


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.usefixtures("no_gradients")
def test_the_last_layers_weights_stand_in_for_classes_with_no_rows(tmp_path):
    rng = np.random.default_rng(0)
    centres = rng.choice(np.float32([-1, 1]), (CLASSES, WIDTH))
    g = Graph(["n", 1, WIDTH])
    hidden = g.op("MatMul", g.op("Flatten", "x"), np.eye(WIDTH, dtype=np.float32))
    model = saved(g.model(g.op("Gemm", hidden, centres, transB=1)), tmp_path)

    def rows(classes, spread):
        return np.float32(centres[classes] + rng.normal(0, spread, (len(classes), WIDTH)))[:, None]

    detector = nccr.fit(model, rows(rng.integers(200, size=700), 0.2), 0.05, seed=0)
    unseen = np.arange(200, CLASSES)
    assert detector.check(rows(unseen, 0.2)).flagged.mean() < 0.2
    assert (detector.check(rows(unseen, 0.2) * 0.6).reason == "atypical").mean() > 0.8
