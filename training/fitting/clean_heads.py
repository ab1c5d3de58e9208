"""Fit the parts that need clean rows only."""

from collections.abc import Sequence

import numpy as np
from sklearn.covariance import ledoit_wolf

from ...detector.features import FeatureMap
from ...detector.graph.reductions import Tap
from ...detector.heads.profile import ProfileHead
from ...detector.heads.range import RangeGate
from ...detector.probe.readings import Readings
from ...detector.tensors import Array

MIN_ROWS_PER_CLASS = 5

_TINY = 1e-12
_PROFILE_CHANNELS, _MAX_PROFILE_CHANNELS = 128, 2048
_RIDGE = 1e-4


def fit_feature_map(clean: Readings, taps: Sequence[Tap]) -> FeatureMap:
    """Scales are shared within a tap, so that a channel that is nearly dead stays quiet."""
    widths = [tap.channels for tap in taps]

    def typical(values: Array) -> Array:
        by_tap = np.split(np.abs(values), np.cumsum(widths)[:-1], axis=1)
        return np.repeat([max(tap.mean(), _TINY) for tap in by_tap], widths).astype(np.float32)

    return FeatureMap(typical(clean.activation) / 4, typical(clean.change) / 20)


def fit_profile(clean: Readings, taps: Sequence[Tap]) -> ProfileHead:
    """Class means and one shrunk covariance, over as many last taps as give enough channels."""
    widths = np.cumsum([tap.channels for tap in reversed(taps)])
    width = min([*widths[widths >= _PROFILE_CHANNELS], widths[-1], _MAX_PROFILE_CHANNELS])
    late = clean.activation[:, -width:].astype(np.float64)
    member = np.eye(clean.logits.shape[1])[clean.logits.argmax(axis=1)]
    # One imaginary row at the overall mean steadies a rare class, and defines an absent one.
    means = (member.T @ late + late.mean(axis=0)) / (member.sum(axis=0)[:, None] + 1)
    covariance, _ = ledoit_wolf(late - member @ means, assume_centered=True)
    variances, axes = np.linalg.eigh(covariance)
    floor = max(_RIDGE * variances.mean(), _TINY)
    whitening = (axes / np.sqrt(np.maximum(variances, floor))).T
    return ProfileHead(means.astype(np.float32), np.ascontiguousarray(whitening, np.float32))


def fit_gate(clean: Readings) -> RangeGate:
    """Wide enough that an unclipped attack is still called an attack."""
    low, high = float(clean.lowest.min()), float(clean.highest.max())
    slack = (high - low) / 2
    spreads = clean.highest.astype(np.float64) - clean.lowest
    return RangeGate(low - slack, high + slack, float(spreads.min()) / 8, low, high)
