"""See rows as pictures, and describe them by their texture, fine detail and coarse content."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import scipy

from ....detector.tensors import Array
from ..base import RowView

if TYPE_CHECKING:
    from ...data.domain import Domain

_CONTENT_SIDE, _TEXTURE_SIDE, _SKETCH_WIDTH = 10, 16, 192
_FAINT = 4 / 255


@dataclass(frozen=True)
class PictureView(RowView):
    """Rows as pictures of [n, channels, height, width] in 0..1."""

    is_picture = True

    domain: "Domain"
    grey_size: tuple[int, int] = (1, -1)
    """The height and width into which a row is folded if it has no channel axis."""

    def of(self, x: Array) -> Array:
        unit, axis = self.domain.to_unit(x), self.domain.modality.channel_axis
        return np.moveaxis(unit, axis, 1) if axis else unit.reshape(len(x), 1, *self.grey_size)

    def to_rows(self, views: Array, like: Array) -> Array:
        axis = self.domain.modality.channel_axis
        unit = np.moveaxis(views, 1, axis) if axis else views.reshape(like.shape)
        return np.ascontiguousarray(self.domain.from_unit(unit))

    def marks(self, views: Array) -> list[Array]:
        """A map of how much fine detail there is, and a random sketch of the detail itself."""
        edged = np.pad(views, ((0, 0), (0, 0), (1, 1), (1, 1)), "symmetric")
        energy = np.square(np.diff(np.diff(edged, 2, axis=2), 2, axis=3)).mean(1, keepdims=True)
        cells = np.log(_pooled(energy, _TEXTURE_SIDE) + 1e-5)
        return [np.hstack([cells, cells.max(axis=1, keepdims=True)]), _sketched(grain(views))]

    def content(self, views: Array) -> Array:
        """A thumbnail."""
        return _pooled(views, _CONTENT_SIDE)


def detail(pictures: Array) -> Array:
    """What a blur of 3 by 3 pixels would remove."""
    fine: Array = pictures - scipy.ndimage.uniform_filter(pictures, 3, axes=(2, 3))
    return fine


def grain(pictures: Array) -> Array:
    """[n, values]: the detail, clipped so that a faint pattern is as strong as a sharp edge."""
    return np.clip(detail(pictures) / _FAINT, -1, 1).reshape(len(pictures), -1)


def shrunk(pictures: Array, side: int) -> Array:
    """Averaged down to at most `side` by `side` cells. A single line gets as many cells in all."""
    for axis in (2, 3):
        size, other = pictures.shape[axis], pictures.shape[5 - axis]
        if (cells := side if other > 1 else side**2) >= size:
            continue
        edges = np.linspace(0, size, cells + 1).round().astype(int)
        widths = np.diff(edges).astype(np.float32).reshape(-1, *[1] * (3 - axis))
        pictures = np.add.reduceat(pictures, edges[:-1], axis) / widths
    return pictures


def _pooled(pictures: Array, side: int) -> Array:
    return shrunk(pictures, side).reshape(len(pictures), -1)


def _sketched(values: Array) -> Array:
    """A count sketch: sums with random signs, which keep any fixed pattern in a few numbers."""
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), values.shape[1])
    padded = np.pad(values * signs, ((0, 0), (0, -values.shape[1] % _SKETCH_WIDTH)))
    sums: Array = padded.reshape(len(values), -1, _SKETCH_WIDTH).sum(axis=1)
    return sums[:, : values.shape[1]]
