"""Notice a sign of a backdoor: atypical rows that pile onto one class.

This is worked out here, since a label for each class could give Prometheus a thousand series.
"""

from collections import Counter, deque

_RECENT_ATYPICAL = 16
_RECENT_CLEAN = 10_000
_PRIOR_ROWS = 100
"""Until clean rows have come, the classes are taken to be equally common."""
_MIN_SHARE = 0.5
_MIN_EXCESS = 0.3
"""How far above its share of clean rows a class must lie, since drift favours common classes."""


class ClassConcentration:
    """The predicted classes of the latest atypical rows, beside those of the latest clean ones."""

    def __init__(self, classes: int) -> None:
        self._classes = classes
        self._atypical: deque[int] = deque(maxlen=_RECENT_ATYPICAL)
        self._clean: deque[int] = deque()
        self._clean_counts: Counter[int] = Counter()

    def add_clean(self, prediction: int) -> None:
        self._clean.append(prediction)
        self._clean_counts[prediction] += 1
        if len(self._clean) > _RECENT_CLEAN:
            self._clean_counts[self._clean.popleft()] -= 1

    def add_atypical(self, prediction: int) -> bool:
        """Remember an atypical row, and say whether such rows are concentrated in its class."""
        self._atypical.append(prediction)
        share = self._atypical.count(prediction) / _RECENT_ATYPICAL
        usual = (self._clean_counts[prediction] + _PRIOR_ROWS / self._classes) / (
            len(self._clean) + _PRIOR_ROWS
        )
        return share >= max(_MIN_SHARE, usual + _MIN_EXCESS)
