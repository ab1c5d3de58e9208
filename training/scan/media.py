"""See rows as pictures or as sound, and describe them by their own values.

Those descriptions show a trigger that the model has learnt only poorly. Marks are what a trigger
tends to change, and content is what tells one row from another.
"""

from dataclasses import dataclass
from math import prod

import numpy as np
from scipy import ndimage, signal

from ...detector.preprocessing.pictures import PictureForm
from ...detector.tensors import Array, TensorSpec
from ...toolkit.data.domain import Domain
from ...toolkit.modalities import Sound

_OUTLINE_SIDE, _TEXTURE_SIDE, _GRAIN_WIDTH = 10, 16, 192
_FAINT = 4 / 255
_WINDOW = 128


@dataclass(frozen=True)
class Pictures:
    """A view is [n, channels, height, width] in 0..1. A table's row is a picture of one line."""

    domain: Domain
    grey_size: tuple[int, int]

    @property
    def is_table(self) -> bool:
        return not self.domain.modality.channel_axis and min(self.grey_size) == 1

    def view(self, x: Array) -> Array:
        unit, axis = self.domain.to_unit(x), self.domain.modality.channel_axis
        return np.moveaxis(unit, axis, 1) if axis else unit.reshape(len(x), 1, *self.grey_size)

    def rows(self, view: Array, like: Array) -> Array:
        axis = self.domain.modality.channel_axis
        unit = np.moveaxis(view, 1, axis) if axis else view.reshape(like.shape)
        return np.ascontiguousarray(self.domain.from_unit(unit))

    @staticmethod
    def marks(view: Array) -> list[Array]:
        """A map of how much fine detail there is, and a sketch of the detail itself."""
        edged = np.pad(view, ((0, 0), (0, 0), (1, 1), (1, 1)), "symmetric")
        energy = np.square(np.diff(np.diff(edged, 2, axis=2), 2, axis=3)).mean(1, keepdims=True)
        cells = np.log(_pooled(energy, _TEXTURE_SIDE) + 1e-5)
        return [np.hstack([cells, cells.max(axis=1, keepdims=True)]), _sketched(grain(view))]

    @staticmethod
    def content(view: Array) -> Array:
        return _pooled(view, _OUTLINE_SIDE)


@dataclass(frozen=True)
class Clips:
    """A view is [n, samples]."""

    def view(self, x: Array) -> Array:
        time = 1 + int(np.argmax(x.shape[1:]))
        mono: Array = np.moveaxis(x, time, 1).reshape(len(x), x.shape[time], -1).mean(axis=2)
        return mono.astype(np.float32)

    def rows(self, view: Array, like: Array) -> Array:
        """The rows `like`, changed alike in every channel so that this is their view."""
        shape, time = [len(like), *[1] * (like.ndim - 1)], 1 + int(np.argmax(like.shape[1:]))
        shape[time] = like.shape[time]
        x: Array = like + (view - self.view(like)).reshape(shape)
        if like.dtype.kind != "f":
            x = x.round().clip(np.iinfo(like.dtype).min, np.iinfo(like.dtype).max)
        return x.astype(like.dtype)

    @staticmethod
    def marks(view: Array) -> list[Array]:
        """Each frequency's highest level and its lowest."""
        levels = ndimage.uniform_filter1d(spectrogram(view), 3, axis=2)
        return [levels.max(axis=2), levels.min(axis=2)]

    @staticmethod
    def content(view: Array) -> Array:
        """The mean spectrum, less any steady tone."""
        usual: Array = ndimage.median_filter(spectrogram(view).mean(axis=2), 9, axes=1)
        return usual


Medium = Pictures | Clips


def medium_of(domain: Domain, spec: TensorSpec, row_shape: tuple[int, ...]) -> Medium:
    if isinstance(domain.modality, Sound):
        return Clips()
    form = PictureForm.of(TensorSpec(spec.name, spec.dtype, row_shape), ())
    lines = (prod(row_shape[:-1]), row_shape[-1])
    return Pictures(domain, form.size if form and form.channels == 1 else lines)


def detail(view: Array) -> Array:
    fine: Array = view - ndimage.uniform_filter(view, 3, axes=(2, 3))
    return fine


def grain(view: Array) -> Array:
    """[n, values]. Clipping leaves a faint pattern as loud as the picture's own edges."""
    return np.clip(detail(view) / _FAINT, -1, 1).reshape(len(view), -1)


def spectrogram(clips: Array) -> Array:
    """[n, frequencies, frames], in decibels."""
    padded = np.pad(clips, ((0, 0), (0, max(_WINDOW - clips.shape[1], 0))))
    power = signal.spectrogram(padded, window="hann", nperseg=_WINDOW, noverlap=_WINDOW // 4)[2]
    levels: Array = 10 * np.log10(power + 1e-12)
    return levels.astype(np.float32)


def _pooled(view: Array, side: int) -> Array:
    return shrunk(view, side).reshape(len(view), -1)


def shrunk(view: Array, side: int) -> Array:
    for axis in (2, 3):
        size, other = view.shape[axis], view.shape[5 - axis]
        if (cells := side if other > 1 else side**2) >= size:
            continue
        edges = np.linspace(0, size, cells + 1).round().astype(int)
        widths = np.diff(edges).astype(np.float32).reshape(-1, *[1] * (3 - axis))
        view = np.add.reduceat(view, edges[:-1], axis) / widths
    return view


def _sketched(values: Array) -> Array:
    """Sums with random signs, which keep any fixed pattern in a few numbers."""
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), values.shape[1])
    padded = np.pad(values * signs, ((0, 0), (0, -values.shape[1] % _GRAIN_WIDTH)))
    sums: Array = padded.reshape(len(values), -1, _GRAIN_WIDTH).sum(axis=1)
    return sums[:, : values.shape[1]]
