import numpy as np

from nccr.analysis.backdoors.audit import sweep
from nccr.analysis.backdoors.searches.searcher import Searched
from nccr.toolkit.progress import silent
from nccr.training.fitting.budget import TimeBudget


class ClockedSearcher:
    """Each pass takes a millisecond of a pretended clock. Class 777 is the easiest."""

    classes_at_once, passes, now = 2, 1000, 0.0

    def search(self, targets):
        self.now += len(targets)
        return [Searched({}, {}) for _ in targets]

    def screen(self, groups):
        self.now += 0.04 * len(groups)
        winners = np.array([min(group, key=lambda index: abs(index - 777)) for group in groups])
        return winners, -np.abs(winners - 777)


def swept(monkeypatch, classes, minutes):
    searcher = ClockedSearcher()
    monkeypatch.setattr("time.perf_counter", lambda: searcher.now)
    return sweep.sweep_classes(searcher, classes, TimeBudget(minutes), 0, silent), searcher.now


def test_with_time_every_class_is_searched(monkeypatch):
    found, seconds = swept(monkeypatch, 11, 1)
    assert sorted(found.found) == list(range(11))
    assert seconds == 11


def test_without_time_the_screen_picks_the_classes(monkeypatch):
    found, seconds = swept(monkeypatch, 1000, 1)
    assert 50 < seconds <= 60
    assert 777 in found.found


def test_two_classes_are_searched_whatever_the_budget(monkeypatch):
    assert len(swept(monkeypatch, 10, 0.001)[0].found) == 2
