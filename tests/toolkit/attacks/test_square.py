import pytest
import torch

from nccr.toolkit.attacks.square import square


@pytest.mark.parametrize(
    ("shape", "axis"), [((3, 6, 5), 1), ((6, 5, 3), 3), ((3, 6, 5), None), ((90,), None)]
)
def test_square_succeeds_within_budget_and_stops_at_success(linear, shape, axis):
    model = linear(shape, gradients=False)
    change, lead = model.attack(square(epsilon=6 / 255, queries=300, channel_axis=axis))
    assert (lead[1:] > 0).all()
    torch.testing.assert_close(change.abs(), torch.full_like(change, 6 / 255))
    assert model.queries[1:].max() < model.queries[0] == 300 + 1


def test_square_starts_from_vertical_stripes(linear):
    change, _ = linear((6, 5, 3)).attack(square(epsilon=6 / 255, queries=1, channel_axis=3))
    torch.testing.assert_close(change, change[:, :1].expand_as(change))


def test_square_refuses_an_axis_that_pictures_do_not_have():
    with pytest.raises(ValueError, match="got 2"):
        square(epsilon=0.1, channel_axis=2)
