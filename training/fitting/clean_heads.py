"""Fit the scales of the features, the novelty head and the range gate."""

from collections.abc import Sequence

import numpy as np

from ...detector.features import FeatureMap
from ...detector.graph.reductions import Tap
from ...detector.heads.novelty import NoveltyHead
from ...detector.heads.range import RangeGate
from ...detector.probe.statistics import LayerStatistics
from ...detector.tensors import Array
from .axes import Axes

_TINY = 1e-12
_NOVELTY_AXES, _LEAST_VARIANCE = 128, 0.02


def fit_feature_map(clean: LayerStatistics, taps: Sequence[Tap]) -> FeatureMap:
    """Scales are shared within a tap, so that a channel that is nearly dead stays quiet."""
    widths = [tap.channels for tap in taps]

    def typical(values: Array) -> Array:
        by_tap = np.split(np.abs(values), np.cumsum(widths)[:-1], axis=1)
        return np.repeat([max(tap.mean(), _TINY) for tap in by_tap], widths).astype(np.float32)

    runner_up, top = np.sort(clean.logits, axis=1)[:, -2:].T
    return FeatureMap(
        activation_scale=typical(clean.activation) / 4,
        change_floor=typical(clean.change) / 20,
        shift_scale=typical(clean.noisy_activation - clean.activation),
        lead_scale=np.array(max((top - runner_up).mean() / 12, _TINY), np.float32),
    )


def fit_novelty(harmless: Array) -> NoveltyHead:
    """`harmless` is [rows, width]."""
    found = Axes.of(harmless, _NOVELTY_AXES)
    round_part = max(found.remainder, _LEAST_VARIANCE)
    excused = 1 - round_part / np.maximum(found.variances, round_part)
    axes = np.ascontiguousarray(found.axes * np.sqrt(excused)[:, None], np.float32)
    return NoveltyHead(found.mean, found.deviation, axes)


def fit_gate(lowest: Array, highest: Array) -> RangeGate:
    """Wide enough that an unclipped attack is still called an attack."""
    low, high = float(lowest.min()), float(highest.max())
    slack = (high - low) / 2
    spreads = highest.astype(np.float64) - lowest
    return RangeGate(low - slack, high + slack, float(spreads.min()) / 8, low, high)
