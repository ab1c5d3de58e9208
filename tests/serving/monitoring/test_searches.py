"""Searches and cameras on a linear model, whose lead is known."""

import numpy as np
import pytest

from nccr.serving.monitoring.searches import SearchEvidence

SIZE = 200
WEIGHTS = np.random.default_rng(0).normal(size=SIZE) / np.sqrt(SIZE)


def lead(row):
    return abs(100 + row @ WEIGHTS)


def called_probing(rows):
    first, *rest = (np.float32(row) for row in rows)
    evidence = SearchEvidence(first.tobytes(), lead(first))
    return np.array([evidence.add(row.tobytes(), lead(row), row @ WEIGHTS < -100) for row in rest])


def random_search(rng, noise):
    best, narrowest = np.zeros(SIZE), np.inf
    for _ in range(50):
        tried = best + rng.normal(size=SIZE) * (rng.random(SIZE) < 0.3)
        yield (sent := tried + rng.normal(0, noise, SIZE))
        if lead(sent) < narrowest:
            best, narrowest = tried, lead(sent)


def bisection(rng):
    ends = [np.zeros(SIZE), -300 * WEIGHTS + rng.normal(size=SIZE)]
    for _ in range(10):
        yield (middle := sum(ends) / 2)
        ends[int(middle @ WEIGHTS < -100)] = middle


def walk(rng):
    """Straight to the boundary, and then along it, a little to either side."""
    point, along = -100 * WEIGHTS / (WEIGHTS @ WEIGHTS), rng.normal(size=SIZE)
    along -= (along @ WEIGHTS) / (WEIGHTS @ WEIGHTS) * WEIGHTS
    yield from np.linspace(0, 1, 10)[:, None] * point
    for _ in range(200):
        point = point + 0.03 * along
        yield point + rng.normal(0, 0.3, SIZE)


def pairs(rng):
    for step in rng.normal(size=(7, SIZE)):
        yield from (step, -step)


@pytest.mark.parametrize(
    "search",
    [
        lambda rng: random_search(rng, 0),
        lambda rng: random_search(rng, 0.3),
        bisection,
        pairs,
        walk,
    ],
)
def test_a_search_is_noticed(search):
    noticed = [called_probing(search(np.random.default_rng(seed))).any() for seed in range(20)]
    assert sum(noticed) >= 18


@pytest.mark.parametrize(
    "scene",
    [
        lambda rng: np.zeros((300, 1)),
        lambda rng: np.outer(np.arange(300), -0.2 * WEIGHTS),
        lambda rng: np.outer(40 * np.sin(np.arange(300) / 20), WEIGHTS + 0.05),
        lambda rng: np.outer(rng.normal(0, 9, 300), WEIGHTS + 0.05),
        lambda rng: np.outer(np.arange(300) % 2, 9 * WEIGHTS),
        lambda rng: np.outer(np.arange(300) > 9, -100 * WEIGHTS / (WEIGHTS @ WEIGHTS)),
    ],
    ids=[
        "still",
        "drifting towards the boundary",
        "waxing and waning",
        "flickering",
        "blinking",
        "settling on the boundary",
    ],
)
def test_a_camera_is_not(scene):
    rngs = map(np.random.default_rng, range(10))
    found = [called_probing(scene(rng) + rng.normal(0, 0.3, (300, SIZE))) for rng in rngs]
    assert np.sum(found, axis=1).max() < 10  # The alert needs 20.


def test_rows_that_overflow_or_change_their_size_do_no_harm():
    rows = np.random.default_rng(0).normal(0, 1e30, (30, SIZE))
    assert not called_probing(rows).any()
    assert not SearchEvidence(bytes(8), 1).add(bytes(12), 1, 0)
