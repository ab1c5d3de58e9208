"""Estimate what a cluster's pictures have in common, move it onto others, and take it away.

Pictures are [n, channels, height, width] in 0..1.
"""

from dataclasses import dataclass

import numpy as np

from ...detector.tensors import Array

_FAINT = 0.3
"""The most that a faint change may be, as a share of the picture's own contrast."""
_COVERED = 0.3


@dataclass(frozen=True)
class Pattern:
    """What gives each pixel of ordinary pictures the mean and the spread that it has in a cluster.

    That is exact for a patch, a blend, an added signal and a colour filter.
    """

    usual: Array
    mean: Array
    gain: Array
    """How much of the picture beneath shows through."""

    @staticmethod
    def between(ordinary: Array, cluster: Array) -> "Pattern":
        gain = (cluster.std(axis=0) + 0.01) / (ordinary.std(axis=0) + 0.01)
        return Pattern(ordinary.mean(axis=0), cluster.mean(axis=0), np.minimum(gain, 1))

    @property
    def shift(self) -> Array:
        difference: Array = self.mean - self.usual
        return difference

    def laid_on(self, pictures: Array) -> Array:
        marked: Array = self.mean + (pictures - self.usual) * self.gain
        return marked

    def stamped_on(self, pictures: Array) -> Array:
        """The shift alone, except where the pattern hides the picture."""
        hidden = self.gain < _COVERED
        return faintly(pictures, self.shift + hidden * (self.usual - pictures))

    def lifted_from(self, pictures: Array) -> Array:
        bare: Array = self.usual + (pictures - self.mean) / max(np.median(self.gain), _COVERED)
        return np.clip(bare, 0, 1)


def contrast(pictures: Array) -> Array:
    spread: Array = pictures.std(axis=(2, 3), keepdims=True).mean(axis=1, keepdims=True)
    return spread


def faintly(pictures: Array, change: Array) -> Array:
    """The pictures with the change added, weakened where it would be more than faint."""
    size = np.sqrt(np.square(change).mean(axis=(1, 2, 3), keepdims=True))
    changed: Array = pictures + change * np.minimum(_FAINT * contrast(pictures) / (size + 1e-9), 1)
    return changed
