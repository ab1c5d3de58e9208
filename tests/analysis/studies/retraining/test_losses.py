from math import log, sqrt

import numpy as np
import pytest
import torch

from nccr.analysis.studies.retraining.losses import loss_scores


@pytest.mark.parametrize(("norm", "fol"), [("linf", 0.1 * 3.5 - 0.15), ("l2", 0.1 * sqrt(2) * 2.5)])
def test_on_paper(norm, fol):
    # Both classes have probability 1/2 at the test, so the loss has half the slope (3, -4).
    weights = torch.tensor([[0, 3.0], [0, -4]])
    test, seed = np.array([[0.4, 0.3]], "f"), np.array([[0.3, 0.3]], "f")
    losses = loss_scores(
        lambda x: x @ weights, test, seed, np.zeros(1, int), epsilon=0.1, norm=norm
    )
    assert [*losses.zol, *losses.fol, *losses.gini] == pytest.approx([log(2), fol, 0.5], rel=1e-5)
