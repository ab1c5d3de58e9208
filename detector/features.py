"""From the probe's readings to what the heads read. Fitting and serving both use this."""

from dataclasses import dataclass

import numpy as np

from .probe.statistics import CleanStatistics, LayerStatistics
from .tensors import Array

TOP_CLASSES = 5
MARGIN_FLOOR = 1e-6
SOFT_FLOOR = 0.02
"""As a share of `lead_scale`. To the MLP all smaller margins are alike."""


@dataclass(frozen=True)
class Features:
    statistics: CleanStatistics
    winner: Array
    """[rows]: the class with the highest logit."""
    log_margin: Array
    """[rows]: the logarithm of its lead over the runner-up."""
    vector: Array
    """[rows, width]: a few numbers for each channel, and then some on the logits."""


@dataclass(frozen=True)
class FeatureMap:
    """The scales are positive, since many channels are exactly 0 on a typical row.

    A bundle from format 1 lacks the last two, and its vector lacks what they scale.
    """

    activation_scale: Array
    change_floor: Array
    shift_scale: Array | None = None
    """[channels], as the two above are."""
    lead_scale: Array | None = None
    """One number."""

    @property
    def neurons(self) -> int:
        """How many of the vector's first columns describe channels."""
        return len(self.activation_scale) * (2 if self.shift_scale is None else 3)

    def apply(self, statistics: LayerStatistics) -> Features:
        order = statistics.logits.argsort(axis=1, kind="stable")[:, : -TOP_CLASSES - 1 : -1]
        rows = np.arange(len(order))[:, None]
        top, nudged = statistics.logits[rows, order], statistics.noisy_logits[rows, order]
        margin = top[:, :1] - top[:, 1:2]
        log_margin = np.log(margin + MARGIN_FLOOR)
        parts = [
            np.arcsinh(statistics.activation / self.activation_scale),
            np.log(statistics.change + self.change_floor),
        ]
        if self.shift_scale is None or self.lead_scale is None:
            parts += [top, nudged - top, log_margin]
        else:
            rivals = statistics.noisy_logits.copy()
            rivals[rows, order[:, :1]] = -np.inf
            lead = nudged[:, :1] - np.maximum.reduce(rivals, axis=1, keepdims=True)
            parts += [
                np.arcsinh(
                    (statistics.noisy_activation - statistics.activation) / self.shift_scale
                ),
                *(top, nudged - top, lead - margin),
                np.arcsinh(lead / self.lead_scale),
                np.log(margin + SOFT_FLOOR * self.lead_scale),
            ]
        return Features(statistics, order[:, 0], log_margin[:, 0], np.concatenate(parts, axis=1))


def glance_features(glance: CleanStatistics, lead_scale: float) -> Features:
    """What a screen's heads read: the vector has the roughness and the top logits."""
    top = np.sort(glance.logits, axis=1)[:, : -TOP_CLASSES - 1 : -1]
    margin = top[:, :1] - top[:, 1:2]
    vector = np.concatenate([glance.roughness, top, np.log(margin + SOFT_FLOOR * lead_scale)], 1)
    return Features(glance, glance.logits.argmax(1), np.log(margin[:, 0] + MARGIN_FLOOR), vector)
