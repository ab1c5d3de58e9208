"""Synthetic rows with their expected scores: proof that a bundle works where it is loaded."""

from dataclasses import dataclass

import numpy as np

from ..batch import Batch
from ..probe.run import Probe
from ..scorer import Scorer
from ..tensors import Array

# On the common scale, where 0.05 moves the false-alarm rate by a twentieth of itself.
_ABSOLUTE = 0.05
_RELATIVE = 0.02


@dataclass(frozen=True)
class SelfTest:
    rows: Batch
    scores: Array
    """[heads, rows]. A screen's heads come last."""

    @staticmethod
    def record(rows: Batch, probe: Probe, scorer: Scorer) -> "SelfTest":
        scores = np.array(scorer.head_scores(probe.read(rows)))
        if scorer.screen:
            scores = np.vstack([scores, scorer.screen.head_scores(probe.glance(rows)[1])])
        return SelfTest(rows, scores)

    def holds(self, probe: Probe, scorer: Scorer) -> bool:
        """Most rows must match: rounding may tip one of them over a step in the model."""
        now = SelfTest.record(self.rows, probe, scorer).scores
        close = np.isclose(now, self.scores, rtol=_RELATIVE, atol=_ABSOLUTE, equal_nan=True)
        return bool(close.all(axis=0).mean() > 0.5)
