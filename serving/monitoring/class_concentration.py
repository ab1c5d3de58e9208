"""A backdoor's sign: atypical rows that pile onto one class.

It is worked out here, since a label for each class would give Prometheus a thousand series.
"""

from collections import Counter, deque

_RECENT_ATYPICAL = 16
_RECENT_CLEAN = 10_000
_PRIOR_ROWS = 100
"""Until clean rows have come, the classes are taken to be equally common."""
_LEAST_SHARE = 0.5
_LEAST_EXCESS = 0.3
"""Over the class's share of clean rows. Mere drift piles onto the commonest class too."""


class Pile:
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

    def piles(self, prediction: int) -> bool:
        """Remember an atypical row, and say whether its class holds the pile."""
        self._atypical.append(prediction)
        share = self._atypical.count(prediction) / _RECENT_ATYPICAL
        usual = (self._clean_counts[prediction] + _PRIOR_ROWS / self._classes) / (
            len(self._clean) + _PRIOR_ROWS
        )
        return share >= max(_LEAST_SHARE, usual + _LEAST_EXCESS)
