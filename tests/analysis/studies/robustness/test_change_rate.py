from math import sqrt

import numpy as np
import pytest

from nccr.analysis.studies.common.model import open_studied_model
from nccr.analysis.studies.robustness.change_rate import change_rates
from tests.support.graphs import Graph, saved


@pytest.mark.parametrize("scale", [1, 10])
def test_on_paper_and_only_the_relative_rate_ignores_a_layers_units(scale, context, tmp_path):
    g = Graph(["n", 1, 1, 2])
    hidden = g.op("Relu", g.op("Conv", "x", np.full((1, 1, 1, 1), scale, "f")))
    model = g.model(g.op("Flatten", g.op("Conv", hidden, g.random(2, 1, 1, 2) / scale)))
    x = np.full((2, 1, 1, 2), 10, "f")
    classifier, _ = open_studied_model(saved(model, tmp_path), x, context)
    # The first draw moves the two positions by 5 in all. The Relu cuts the second off at 10.
    noise = np.array([[3, 4], [0, -30]], "f").reshape(2, 1, 1, 2)
    nccr, relative = change_rates(classifier, x, noise)
    assert nccr == pytest.approx(scale * sqrt((25 + 100) / 2))
    assert relative == pytest.approx(sqrt((25 + 100) / 4) / 10)
