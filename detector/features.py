"""From the probe's readings to what the heads read. Fitting and serving both use this."""

from dataclasses import dataclass

import numpy as np

from .probe.readings import Readings
from .tensors import Array

_TOP_CLASSES = 5
_MARGIN_FLOOR = 1e-6


@dataclass(frozen=True)
class Features:
    readings: Readings
    winner: Array
    """[rows]: the class with the highest logit."""
    log_margin: Array
    """[rows]: the logarithm of its lead over the runner-up."""
    vector: Array
    """[rows, width]: activations, NCCR, the top logits, how noise moved them, and the margin."""


@dataclass(frozen=True)
class FeatureMap:
    """Both arrays are [channels], and positive: many channels are exactly 0 on a typical row."""

    activation_scale: Array
    change_floor: Array

    def apply(self, readings: Readings) -> Features:
        order = readings.logits.argsort(axis=1, kind="stable")[:, : -_TOP_CLASSES - 1 : -1]
        rows = np.arange(len(order))[:, None]
        top = readings.logits[rows, order]
        log_margin = np.log(top[:, :1] - top[:, 1:2] + _MARGIN_FLOOR)
        parts = (
            np.arcsinh(readings.activation / self.activation_scale),
            np.log(readings.change + self.change_floor),
            top,
            readings.noisy_logits[rows, order] - top,
            log_margin,
        )
        return Features(readings, order[:, 0], log_margin[:, 0], np.concatenate(parts, axis=1))
