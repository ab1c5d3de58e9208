import numpy as np

from nccr.detector.probe.statistics import LayerStatistics
from nccr.training.fitting.scorer import without_sure_mistakes


def with_logits(*rows):
    return LayerStatistics(*[np.array(rows, float)] * 10)


def test_a_change_that_makes_the_model_wrong_and_sure_is_not_learnt_as_harmless():
    clean = with_logits([4, 0], [0, 4])
    changed = with_logits([9, 0], [9, 0], [0, 1], [0, 9])
    assert without_sure_mistakes(changed, clean).logits.tolist() == [[9, 0], [0, 1], [0, 9]]
