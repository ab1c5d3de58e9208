import pytest

from nccr.toolkit.attacks.fakebob import fakebob


@pytest.mark.parametrize("confidence", [0, 1])
@pytest.mark.parametrize("shape", [(200,), (2, 10, 10)])
def test_fakebob_reaches_its_confidence_within_budget_and_stops(linear, shape, confidence):
    model = linear(shape, eight_bit=False, gradients=False)
    change, lead = model.attack(fakebob(epsilon=0.015, iterations=30, confidence=confidence))
    assert (lead[1:] > confidence).all()
    assert change.abs().max() <= 0.015 + 1e-6
    assert model.queries[1:].max() < model.queries[0] == 30 * 51 + 2


def test_fakebob_needs_samples_in_pairs():
    with pytest.raises(ValueError, match="got 5"):
        fakebob(epsilon=0.1, samples=5)
