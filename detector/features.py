"""From the probe's statistics to what the heads read. Changing this changes stored verdicts."""

from dataclasses import dataclass

import numpy as np

from .graph.symbols import Symbol, concat
from .probe.statistics import LayerStatistics
from .tensors import Array

_TOP_CLASSES = 5
_MARGIN_FLOOR = 1e-6
_SOFT_FLOOR = 0.02
"""As a share of `lead_scale`. To an MLP all smaller margins look alike."""


@dataclass(frozen=True)
class Features:
    """What a head may read of some rows."""

    statistics: LayerStatistics[Symbol]
    winner: Symbol
    """int64, [rows]: the class with the highest logit."""
    log_margin: Symbol
    """[rows, 1]: the logarithm of its lead over the runner-up."""
    vector: Symbol
    """[rows, width]: a few numbers for each channel, and then some about the logits."""


@dataclass(frozen=True)
class FeatureMap:
    """The typical sizes that the statistics are divided by. The first three are [channels]."""

    activation_scale: Array
    change_floor: Array
    shift_scale: Array
    """Of the difference between the noisy and the clean activations."""
    lead_scale: Array
    """One number, for the winning logit's lead."""

    @property
    def neurons(self) -> int:
        """How many of the vector's first columns describe channels."""
        return 3 * len(self.activation_scale)

    def apply(self, seen: LayerStatistics[Symbol], classes: int) -> Features:
        order, top, margin = _rank(seen.logits, classes)
        backwards, count = np.arange(classes)[::-1], min(_TOP_CLASSES, classes)
        first = order.slice(0, 1)
        chosen = order.reshape(-1, count, 1).apply("Equal", backwards).cast()
        noisy_top = (chosen @ seen.noisy_logits.reshape(-1, classes, 1)).reshape(-1, count)
        # The winner's lead under the perturbation, over whichever other class then does best.
        others = seen.noisy_logits - first.apply("Equal", backwards).cast() * 1e38
        lead = noisy_top.slice(0, 1) - others.max()
        # One asinh serves all that needs it, since on a small model nodes cost more than numbers.
        signed = concat(seen.activation, seen.noisy_activation - seen.activation, lead)
        scales = np.hstack([self.activation_scale, self.shift_scale, self.lead_scale])
        soft, channels = (signed / scales).asinh(), len(self.activation_scale)
        vector = concat(
            soft.slice(0, channels),
            (seen.change + self.change_floor).log(),
            soft.slice(channels, -1),
            *(top, noisy_top - top, lead - margin, soft.slice(-1)),
            (margin + _SOFT_FLOOR * self.lead_scale).log(),
        )
        winner = first.reshape(-1).lookup(backwards)
        return Features(seen, winner, (margin + _MARGIN_FLOOR).log(), vector)


def screen_features(seen: LayerStatistics[Symbol], classes: int, lead_scale: float) -> Features:
    """Features of the clean pass alone. The vector has the roughness and the top logits."""
    _, top, margin = _rank(seen.logits, classes)
    vector = concat(seen.roughness, top, (margin + _SOFT_FLOOR * lead_scale).log())
    return Features(seen, seen.logits.argmax(), (margin + _MARGIN_FLOOR).log(), vector)


def _rank(logits: Symbol, classes: int) -> tuple[Symbol, Symbol, Symbol]:
    """The top classes, numbered from the last, with their logits and the first one's margin.

    Numbering them so puts the last first among classes that tie, as a quantised model's often do.
    """
    count = min(_TOP_CLASSES, classes)
    top, order = logits.apply("Gather", np.arange(classes)[::-1], axis=1).top(count)
    return order, top, top @ np.array([[1.0], [-1], *[[0]] * (count - 2)])
