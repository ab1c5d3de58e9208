"""See rows as mono clips, and describe them by their spectra."""

import numpy as np
import scipy

from ....detector.tensors import Array
from ..base import RowView

_WINDOW = 128
_DECIBELS_SHOWN = 70


class SoundView(RowView):
    """Rows as mono clips of [n, samples], in the model's own values."""

    is_sound = True

    def of(self, x: Array) -> Array:
        time = 1 + int(np.argmax(x.shape[1:]))
        mono: Array = np.moveaxis(x, time, 1).reshape(len(x), x.shape[time], -1).mean(axis=2)
        return mono.astype(np.float32)

    def to_rows(self, views: Array, like: Array) -> Array:
        """Every channel of `like` gets the same change."""
        shape, time = [len(like), *[1] * (like.ndim - 1)], 1 + int(np.argmax(like.shape[1:]))
        shape[time] = like.shape[time]
        x: Array = like + (views - self.of(like)).reshape(shape)
        if like.dtype.kind != "f":
            x = x.round().clip(np.iinfo(like.dtype).min, np.iinfo(like.dtype).max)
        return x.astype(like.dtype)

    def marks(self, views: Array) -> list[Array]:
        """Each frequency's highest level and its lowest."""
        levels = scipy.ndimage.uniform_filter1d(spectrogram(views), 3, axis=2)
        return [levels.max(axis=2), levels.min(axis=2)]

    def content(self, views: Array) -> Array:
        """The mean spectrum, less any steady tone."""
        usual: Array = scipy.ndimage.median_filter(spectrogram(views).mean(axis=2), 9, axes=1)
        return usual

    def as_pictures(self, views: Array) -> Array:
        """Spectrograms that are twice as wide as they are high, with the low pitches below."""
        levels = spectrogram(views)[:, None, ::-1]
        unit: Array = 1 + (levels - levels.max(axis=(2, 3), keepdims=True)) / _DECIBELS_SHOWN
        frames = np.linspace(0, unit.shape[3] - 1, 2 * unit.shape[2]).round().astype(int)
        return unit[..., frames].clip(0, 1)

    def coloured(self, picture: Array, *, bgr: bool) -> Array:
        import matplotlib  # It is slow to import.

        return np.asarray(matplotlib.colormaps["magma"](picture[0]))


def spectrogram(clips: Array) -> Array:
    """[n, frequencies, frames], in decibels."""
    padded = np.pad(clips, ((0, 0), (0, max(_WINDOW - clips.shape[1], 0))))
    *_, power = scipy.signal.spectrogram(
        padded, window="hann", nperseg=_WINDOW, noverlap=_WINDOW // 4
    )
    levels: Array = 10 * np.log10(power + 1e-12)
    return levels.astype(np.float32)
