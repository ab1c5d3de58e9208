"""Notice a search that has reached the decision boundary, and walks along it.

The Boundary attack (Brendel et al., 2018) does so. A camera's scene may lie on the boundary or
drift across it, but it does not travel far while it stays there. The constants were chosen on that
attack and on the cameras of `searches.py`.
"""

import numpy as np

from ...detector.tensors import Array

_ON_THE_BOUNDARY = 0.08
"""A lead, as a share of the chain's widest."""
_LEAST_ROWS = 24
_ROWS_AFTER_A_CROSSING = 32
_OF_THE_APPROACH, _OF_A_STEP = 0.2, 2
"""How far it must have gone: as a share of its way to the boundary, and in steps between rows."""


class BoundaryWalk:
    """Where a chain had its widest lead, and what it has done since it came to the boundary."""

    def __init__(self, row: Array, lead: float) -> None:
        self._origin, self._widest = row, lead
        self._arrival, self._prediction = row, -1
        self._rows = self._crossed_at = 0
        self._squared_steps = 0.0

    def add(self, row: Array, lead: float, prediction: int, squared_step: float) -> bool:
        """Take the chain's next row, and say whether the chain is now such a walk."""
        if lead > self._widest:
            self._origin, self._widest = row, lead
        if lead >= _ON_THE_BOUNDARY * self._widest:
            self._rows = 0
            return False
        if not self._rows:
            self._arrival, self._prediction = row, prediction
            self._squared_steps, self._crossed_at = 0, -_ROWS_AFTER_A_CROSSING
        else:
            self._squared_steps += squared_step
        self._rows += 1
        if prediction != self._prediction:
            self._prediction, self._crossed_at = prediction, self._rows
        if self._rows < _LEAST_ROWS or self._rows - self._crossed_at > _ROWS_AFTER_A_CROSSING:
            return False
        walked, approach = (np.linalg.norm(end - self._arrival) for end in (row, self._origin))
        step = np.sqrt(self._squared_steps / (self._rows - 1))
        return bool(walked > max(_OF_THE_APPROACH * approach, _OF_A_STEP * step))
