import numpy as np
import pytest
from scipy import signal

from nccr.toolkit.data.domain import Domain

RNG = np.random.default_rng(0)
WAVES = signal.lfilter([1], [1, -0.8], RNG.normal(0, 0.1, (6, 4000))).astype(np.float32)


def values(*shape):
    return RNG.uniform(-2, 3, (6, *shape)).astype(np.float32)


def view_for(x):
    domain = Domain.of(x)
    return domain.modality.view(domain, x.shape[1:])


@pytest.mark.parametrize(
    ("x", "shape", "is_picture", "is_sound"),
    [
        pytest.param(values(3, 20, 24), (3, 20, 24), True, False, id="channels first"),
        pytest.param(values(20, 24, 3), (3, 20, 24), True, False, id="channels last"),
        pytest.param(values(20, 24), (1, 20, 24), True, False, id="grey"),
        pytest.param(values(784), (1, 28, 28), True, False, id="flattened grey"),
        pytest.param(values(300), (1, 1, 300), False, False, id="table"),
        pytest.param(WAVES[:, None], (4000,), False, True, id="sound"),
    ],
)
def test_rows_are_seen_in_the_standard_layout_and_given_back(x, shape, is_picture, is_sound):
    view = view_for(x)
    views = view.of(x)

    assert (views.shape[1:], view.is_picture, view.is_sound) == (shape, is_picture, is_sound)
    np.testing.assert_allclose(view.to_rows(views[::-1], x), x[::-1], atol=1e-5)
    assert view.coloured(view.as_pictures(views)[0], bgr=False).shape[2] in (1, 3, 4)


@pytest.mark.parametrize(
    ("x", "trigger"),
    [
        pytest.param(
            np.linspace(0, 1, 20) * values(1, 1, 1),
            0.05 * (-1) ** np.indices((20, 20)).sum(axis=0),
            id="a fine chequer",
        ),
        pytest.param(WAVES, 0.2 * np.sin(0.75 * np.pi * np.arange(4000)), id="a steady tone"),
    ],
)
def test_a_trigger_changes_the_marks_far_more_than_the_content(x, trigger):
    x = x + 0 * trigger
    view = view_for(x)
    before, after = view.of(x), view.of(x + trigger)

    def change(describe):
        return np.abs(describe(after) - describe(before)).max() / describe(before).std()

    assert change(lambda views: view.marks(views)[-1]) > 3 * change(view.content)
