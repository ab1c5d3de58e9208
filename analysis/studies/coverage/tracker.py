"""Track neuron coverage and surprise coverage together."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np

from ....detector.tensors import Array
from ..common.result import Measures
from ..options import CoverageOptions
from .neurons import NeuronCoverage
from .profile import TrainingProfile
from .surprise import SurpriseCoverage


class CoverageTracker:
    """Every coverage criterion of the rows that have been added so far.

    Only TKNP's patterns take more memory as rows are added. `growth` holds the measures at each
    number of rows in `checkpoints`. Surprise is measured only if the profile has traces.
    """

    def __init__(
        self, profile: TrainingProfile, options: CoverageOptions, checkpoints: Collection[int] = ()
    ) -> None:
        self.profile, self._checkpoints = profile, checkpoints
        self.neurons = NeuronCoverage(profile.widths, profile.low, profile.high, options)
        # A density above 1 has a negative LSA, which buckets from 0 would never count.
        start = min(profile.likelihood.floor, 0) if len(profile.traces) else 0
        self.lsa = SurpriseCoverage(start, options.lsa_span, options.buckets)
        self.dsa = SurpriseCoverage(0, options.dsa_span, options.buckets)
        self.rows = 0
        self.growth: dict[int, Measures] = {}

    def add(self, neurons: Array, predicted: Array) -> tuple[Array, Array]:
        """Add [rows, neurons] and the predicted classes. Return each row's LSA and DSA."""
        lsa = dsa = np.full(len(neurons), np.nan)
        if len(self.profile.traces):
            traces = neurons[:, -self.profile.widths[-1] :]
            lsa = self.profile.likelihood(traces, predicted)
            dsa = self.profile.distance(traces, predicted)
        cuts = sorted(n - self.rows for n in self._checkpoints if 0 < n - self.rows < len(neurons))
        for start, stop in pairwise([0, *cuts, len(neurons)]):
            self.neurons.add(neurons[start:stop])
            self.lsa.add(lsa[start:stop])
            self.dsa.add(dsa[start:stop])
            self.rows += stop - start
            if self.rows in self._checkpoints:
                self.growth[self.rows] = self.measures()
        return lsa, dsa

    def coverage(self) -> Measures:
        return {**self.neurons.measures(), "LSC": self.lsa.coverage, "DSC": self.dsa.coverage}

    def measures(self) -> Measures:
        """The coverage, and the mean surprise."""
        return self.coverage() | {"LSA": self.lsa.mean, "DSA": self.dsa.mean}
