import torch

from nccr.analysis.studies.fuzzing.adapt import fittest


def test_adapt_keeps_the_strategies_that_cover_most_together():
    covered = torch.tensor([[1, 1, 0, 0], [1, 1, 1, 0], [0, 0, 0, 1], [1, 0, 0, 0]]).bool()
    assert fittest(covered, 3).tolist() == [1, 2, 0]
