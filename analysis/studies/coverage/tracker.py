"""Every criterion at once, and how each grew."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np

from ....detector.tensors import Array
from ..common.result import Measures
from .neurons import NeuronCoverage
from .options import CoverageOptions
from .profile import TrainingProfile
from .surprise import SurpriseCoverage


class CoverageTracker:
    """Its memory does not grow with the rows, but for TKNP's patterns."""

    def __init__(
        self,
        reference: TrainingProfile,
        criteria: CoverageOptions,
        *,
        marks: Collection[int] = (),
        surprise: bool = True,
    ) -> None:
        """`growth` gets the measures when each of `marks` rows have been added."""
        self.reference, self._marks, self._surprise = reference, marks, surprise
        self.neurons = NeuronCoverage(reference.widths, reference.low, reference.high, criteria)
        # A density above 1 has a negative LSA, which buckets from 0 would never count.
        start = min(reference.likelihood.floor, 0) if surprise else 0
        self.lsa = SurpriseCoverage(start, criteria.lsa_span, criteria.buckets)
        self.dsa = SurpriseCoverage(0, criteria.dsa_span, criteria.buckets)
        self.rows = 0
        self.growth: dict[int, Measures] = {}

    def add(self, neurons: Array, predicted: Array) -> tuple[Array, Array]:
        """Returns each row's LSA and DSA."""
        lsa = dsa = np.full(len(neurons), np.nan)
        if self._surprise:
            traces = neurons[:, -self.reference.widths[-1] :]
            lsa = self.reference.likelihood(traces, predicted)
            dsa = self.reference.distance(traces, predicted)
        cuts = sorted(m - self.rows for m in self._marks if 0 < m - self.rows < len(neurons))
        for start, stop in pairwise([0, *cuts, len(neurons)]):
            self.neurons.add(neurons[start:stop])
            self.lsa.add(lsa[start:stop])
            self.dsa.add(dsa[start:stop])
            self.rows += stop - start
            if self.rows in self._marks:
                self.growth[self.rows] = self.measures()
        return lsa, dsa

    def measures(self) -> Measures:
        lsa, dsa = self.lsa, self.dsa
        surprise = {"LSC": lsa.coverage, "DSC": dsa.coverage, "LSA": lsa.mean, "DSA": dsa.mean}
        return {**self.neurons.measures(), **surprise}
