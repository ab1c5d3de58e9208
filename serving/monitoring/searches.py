"""Tell a search for the decision boundary from other near-duplicates, such as a camera's frames.

A search works out each query from earlier ones, and a camera does not. Three signs show that:

- going back to the row that came closest to the boundary, as Square and SimBA do;
- halving the step along a line, as HopSkipJump does to find the boundary;
- stepping to both sides of one point, as NES does to estimate a gradient.

Each sign has a CUSUM (Page, 1954): a sum of log-odds that never falls below 0. The constants were
chosen on Square, HopSkipJump and NES, against noisy, drifting, flickering and real cameras.
`walks.py` has a fourth sign.
"""

from math import log, sqrt

import numpy as np

from ...detector.tensors import Array
from .walks import BoundaryWalk

WINDOW = 16
"""A row is set beside this many before it, and beside the one with the narrowest lead."""

_THRESHOLD = 5.8
_MOST = _THRESHOLD + 3
"""A sum stops here, so that a chain is soon cleared once the sign is gone."""
_TO_THE_BEST, _TO_A_GOOD_ONE = 0.5, 0.25
"""How often a search with noisy queries is seen to go back there. The rest is left to chance."""
_AGAINST_GOING_BACK, _RIVALS_FOR_EACH_STEP = -0.2, 3
_FOR_HALVING, _AGAINST_HALVING = 1.5, -0.7
_ROWS_AFTER_HALVING = 256
"""Once it has found the boundary, a search stays there, and its queries look like noise."""
_HALVED = (0.18, 0.35)
"""The range of a squared step over the one before. An exact half gives 0.25."""
_ON_A_LINE, _ACROSS = 0.8, 0.25
"""Squared cosines."""
_FOR_A_PAIR, _AGAINST_A_PAIR = 2, -0.7
_SAME_CENTRE = 0.3
"""The squared distance between two pairs' centres over a pair's own. Noise gives 0.5."""


class SearchEvidence:
    """The latest rows of one chain, and the evidence that a search has made them."""

    def __init__(self, values: bytes, lead: float) -> None:
        first = np.frombuffer(values, np.float32)
        # The newest row is first. The last place may hold an older one, with the narrowest lead.
        self._rows, self._leads, self._uses = first[None], [lead], [0]
        self._sums, self._held = [0.0, 0.0, 0.0], 0
        self._walk = BoundaryWalk(first, lead)

    @np.errstate(all="ignore")
    def add(self, values: bytes, lead: float, prediction: int) -> bool:
        """Take the chain's next row, and say whether the chain is now a search."""
        row = np.frombuffer(values, np.float32)
        if len(row) != self._rows.shape[1]:
            return False
        gaps = self._rows - row
        distances = np.einsum("ij,ij->i", gaps, gaps)
        if len(gaps) > 1 and 0 < distances[0] < np.inf:
            signs = self._going_back(distances), _halving(gaps), _pairing(gaps)
            self._sums = [min(max(a + b, 0), _MOST) for a, b in zip(self._sums, signs, strict=True)]
        self._keep(row, lead)
        self._held = _ROWS_AFTER_HALVING if self._sums[1] == _MOST else max(self._held - 1, 0)
        is_walk = self._walk.add(row, lead, prediction, float(distances[0]))
        return is_walk or self._held > 0 or max(self._sums) >= _THRESHOLD

    def _going_back(self, distances: Array) -> float:
        """The nearest row is taken for the one that this was made from. Is its lead narrow?"""
        base, count = int(distances.argmin()), len(distances)
        rank = sum(lead <= self._leads[base] for lead in self._leads) - 1
        if base == 0:
            return _AGAINST_GOING_BACK
        # Where a scene drifts, the last few frames have the narrowest lead without any search.
        rivals = min(count, _RIVALS_FOR_EACH_STEP * (base + 1))
        odds = _TO_THE_BEST * rivals * (rank == 0) + _TO_A_GOOD_ONE * 2 * (1 - (rank + 0.5) / count)
        found = log(odds + 1 - _TO_THE_BEST - _TO_A_GOOD_ONE)
        # A camera's calmest frame is near all others, so each further return says less.
        self._uses[base] += 1
        return found / sqrt(self._uses[base]) if found > 0 else found

    def _keep(self, row: Array, lead: float) -> None:
        leads, uses = [lead, *self._leads], [0, *self._uses]
        rows = np.concatenate([row[None], self._rows])
        if len(leads) > WINDOW + 1:
            if leads[-1] < min(leads[:-1]):
                rows[-2], leads[-2], uses[-2] = rows[-1], leads[-1], uses[-1]
            rows, leads, uses = rows[:-1], leads[:-1], uses[:-1]
        self._rows, self._leads, self._uses = rows, leads, uses


def _halving(gaps: Array) -> float:
    """`gaps` lead from the new row to the earlier ones, the latest first."""
    step, before = gaps[0], gaps[1] - gaps[0]
    size, size_before = float(step @ step), float(before @ before)
    is_half = _HALVED[0] * size_before < size < _HALVED[1] * size_before
    if is_half and float(step @ before) ** 2 > _ON_A_LINE * size * size_before:
        return _FOR_HALVING
    return _AGAINST_HALVING


def _pairing(gaps: Array) -> float:
    """Do the last two rows have the centre of the two before, though in another direction?"""
    if len(gaps) < 3:
        return 0
    pair, before, shift = gaps[0], gaps[2] - gaps[1], (gaps[1] + gaps[2] - gaps[0]) / 2
    size, size_before = float(pair @ pair), float(before @ before)
    is_centred = float(shift @ shift) < _SAME_CENTRE * min(size, size_before)
    if is_centred and float(pair @ before) ** 2 < _ACROSS * size * size_before:
        return _FOR_A_PAIR
    return _AGAINST_A_PAIR
