"""Fit the scales of the features, and the range gate."""

from collections.abc import Sequence

import numpy as np

from ...detector.features import FeatureMap
from ...detector.graph.reductions import Tap
from ...detector.heads.range import RangeGate
from ...detector.probe.readings import Readings
from ...detector.tensors import Array

_TINY = 1e-12


def fit_feature_map(clean: Readings, taps: Sequence[Tap]) -> FeatureMap:
    """Scales are shared within a tap, so that a channel that is nearly dead stays quiet."""
    widths = [tap.channels for tap in taps]

    def typical(values: Array) -> Array:
        by_tap = np.split(np.abs(values), np.cumsum(widths)[:-1], axis=1)
        return np.repeat([max(tap.mean(), _TINY) for tap in by_tap], widths).astype(np.float32)

    return FeatureMap(typical(clean.activation) / 4, typical(clean.change) / 20)


def fit_gate(lowest: Array, highest: Array) -> RangeGate:
    """Wide enough that an unclipped attack is still called an attack."""
    low, high = float(lowest.min()), float(highest.max())
    slack = (high - low) / 2
    spreads = highest.astype(np.float64) - lowest
    return RangeGate(low - slack, high + slack, float(spreads.min()) / 8, low, high)
