"""Proof that a bundle works where it is loaded."""

from dataclasses import dataclass

import numpy as np

from ..batch import Batch
from ..tensors import Array

# On the heads' common scale, where 0.05 moves the false-alarm rate by a twentieth of itself.
_ABSOLUTE = 0.05
_RELATIVE = 0.02


@dataclass(frozen=True)
class SelfTest:
    """A few synthetic rows, with the scores that they got when the bundle was fitted."""

    rows: Batch
    scores: Array
    """[heads, rows]. A screen's heads come last."""

    def passes(self, by_head: Array) -> bool:
        """`by_head` is [rows, heads]. Most rows must match, since rounding can tip a few."""
        close = np.isclose(by_head.T, self.scores, rtol=_RELATIVE, atol=_ABSOLUTE, equal_nan=True)
        return bool(close.all(axis=0).mean() > 0.5)
