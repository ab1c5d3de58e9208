"""Estimate what a cluster's rows have in common, move it onto others, and take it away.

Pictures are [n, channels, height, width] in 0..1, and clips [n, samples].
"""

from dataclasses import dataclass

import numpy as np

from ....detector.tensors import Array
from ....toolkit.modalities.pictures.view import grain, shrunk
from ....toolkit.modalities.sound.view import spectrogram
from .. import tuning

_DETAIL_SIDE = 32
"""Larger pictures are scaled down to the size at which the limits on shared detail were chosen."""


@dataclass(frozen=True)
class TriggerEstimate:
    """A trigger, estimated as the shift and gain at each pixel that give ordinary pictures the
    mean and the spread of a cluster.

    That is exact for a patch, a blend, an added signal and a colour filter.
    """

    usual: Array
    """The mean of ordinary pictures."""
    mean: Array
    """The mean of the cluster."""
    gain: Array
    """How much of the picture beneath shows through."""

    @staticmethod
    def between(ordinary: Array, cluster: Array) -> "TriggerEstimate":
        # The 0.01 keeps the gain at 1 where neither varies, as in a black border.
        gain = (cluster.std(axis=0) + 0.01) / (ordinary.std(axis=0) + 0.01)
        return TriggerEstimate(ordinary.mean(axis=0), cluster.mean(axis=0), np.minimum(gain, 1))

    @property
    def shift(self) -> Array:
        difference: Array = self.mean - self.usual
        return difference

    def laid_on(self, pictures: Array) -> Array:
        marked: Array = self.mean + (pictures - self.usual) * self.gain
        return marked

    def stamped_on(self, pictures: Array) -> Array:
        """The pictures with the shift added faintly. Where the trigger covers the picture, as a
        patch does, it replaces the pixels."""
        hidden = self.gain < tuning.COVERED
        return add_faintly(pictures, self.shift + hidden * (self.usual - pictures))

    def lifted_from(self, pictures: Array) -> Array:
        bare: Array = self.usual + (pictures - self.mean) / max(
            np.median(self.gain), tuning.COVERED
        )
        return np.clip(bare, 0, 1)


def mean_detail(pictures: Array) -> Array:
    usual: Array = grain(shrunk(pictures, _DETAIL_SIDE)).mean(axis=0)
    return usual


def shared_detail(usual: Array, cluster: Array) -> float:
    """The share of the cluster's fine detail that is common to its pictures, beyond the
    `mean_detail` of others."""
    own = grain(shrunk(cluster, _DETAIL_SIDE)) - usual
    common = np.square(own.mean(axis=0)).sum() / (np.square(own).sum(axis=1).mean() + 1e-9)
    return float(len(own) * common - 1) / (len(own) - 1)  # Unrelated pictures share 1/n.


def loud_bands(ordinary: Array, cluster: Array, clips: Array) -> Array:
    """The clips, band-passed to the few frequencies at which the cluster is louder than usual."""
    usual, own = (np.median(spectrogram(rows), axis=2) for rows in (ordinary, cluster))
    excess = np.quantile(own, 0.25, axis=0) - np.quantile(usual, 0.75, axis=0)
    kept = excess > max(np.quantile(excess, 1 - tuning.LOUD_BANDS), 0)
    spectra = np.fft.rfft(clips)
    bands = np.linspace(0, len(kept) - 1, spectra.shape[1]).round().astype(int)
    return np.fft.irfft(spectra * kept[bands], clips.shape[1])


def contrast(views: Array) -> Array:
    """Each row's standard deviation, which for a clip is its loudness."""
    within = (1,) if views.ndim == 2 else (2, 3)
    spread: Array = views.std(axis=within, keepdims=True).mean(axis=1, keepdims=True)
    return spread


def add_faintly(views: Array, change: Array) -> Array:
    """The rows with the change added, weakened where it would be more than faint."""
    size = np.sqrt(np.square(change).mean(axis=tuple(range(1, views.ndim)), keepdims=True))
    changed: Array = views + change * np.minimum(tuning.FAINT * contrast(views) / (size + 1e-9), 1)
    return changed
