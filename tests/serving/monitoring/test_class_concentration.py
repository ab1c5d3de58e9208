import numpy as np
import pytest

from nccr.serving.monitoring.class_concentration import ClassConcentration


@pytest.mark.parametrize(
    ("classes", "commonest", "target", "piled"),
    [
        (1000, 0, 0.8, True),
        (2, 0.5, 1, True),
        (10, 0, 0, False),
        (2, 0, 0, False),
        (10, 0.9, 0.9, False),
    ],
)
def test_a_pile_is_more_than_the_classs_usual_share(classes, commonest, target, piled):
    rng, concentration = np.random.default_rng(0), ClassConcentration(classes)

    def draw(share, count):
        others = rng.integers(bool(share), classes, size=count)
        return np.where(rng.random(count) < share, 0, others).tolist()

    for prediction in draw(commonest, 20_000):
        concentration.add_clean(prediction)
    share = np.mean([concentration.add_atypical(prediction) for prediction in draw(target, 1000)])
    assert share > 0.7 if piled else share < 0.05
