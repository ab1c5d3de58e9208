"""Pictures with a channel axis."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from ....detector.graph.picture_filter import PictureFilter
from ....detector.tensors import Array
from ..base import SIGNAL_ATTACKS, Change, Corruption, Modality, Move
from .changes import blur, compress, rescale, shift
from .decoder import PictureDecoder
from .filters import fit_wiener_filter
from .view import PictureView

if TYPE_CHECKING:
    from ...data.domain import Domain

_MOST_CHANNELS = 4


@dataclass(frozen=True)
class Pictures(Modality):
    suffixes = (
        *(".avif", ".bmp", ".gif", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg"),
        *(".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
    )
    decoder = PictureDecoder
    own_attacks = SIGNAL_ATTACKS | {"JPEG", "Resized", "Patch", "Warp"}
    heavy_noise = 20 / 255

    channel_axis: int

    @classmethod
    def recognise(cls, x: Array, *, decoded: bool) -> Self | None:
        axis = 1 if x.shape[1] < x.shape[-1] else 3
        return cls(axis) if x.ndim == 4 and x.shape[axis] <= _MOST_CHANNELS else None

    def view(self, domain: "Domain", row_shape: tuple[int, ...]) -> PictureView:
        return PictureView(domain)

    def spatial_axes(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (2, 3) if self.channel_axis == 1 else (1, 2)

    def moves(self, shape: tuple[int, ...]) -> list[Move]:
        """The shift is an odd number of pixels, so that strided layers see another grid."""
        down, across = self.spatial_axes(shape)
        distance = min(shape[down], shape[across]) // 64 * 2 + 1
        return [Move("flipped", (across,), None), Move("shifted", (down, across), distance)]

    def noise_limit(self, scale: float) -> float:
        """A camera's noise reaches this, whatever the model makes of it."""
        return 8 / 255

    def retouch(self, unit: Array, rng: np.random.Generator) -> Array:
        """Each picture gets one of: another exposure, a blur, JPEG, a rescaling, a small shift."""
        changes: list[Change] = [
            lambda picture: picture * rng.uniform(0.8, 1.2),
            lambda picture: blur(picture, rng.uniform(0.3, 1.2)),
            lambda picture: compress(picture, int(rng.integers(60, 96))),
            lambda picture: rescale(picture, rng.uniform(0.6, 1)),
            lambda picture: shift(picture, *rng.integers(-1, 2, 2)),
        ]
        return self.each(unit, lambda picture: changes[rng.integers(len(changes))](picture))

    def amplify(self, unit: Array, gain: Array | float) -> Array:
        return unit * gain

    def lossy_changes(self, strength: float) -> dict[str, Change]:
        """The usual loss is a JPEG of quality 75, or a shrinking to three quarters of the size."""
        kept = 1 - strength / 4
        return {
            "JPEG": lambda unit: self.each(unit, partial(compress, quality=round(100 * kept))),
            "Resized": lambda unit: self.each(unit, partial(rescale, factor=kept)),
        }

    def corruptions(self) -> list[Corruption]:
        def each(change: Callable[..., Array], **size: float) -> Change:
            return partial(self.each, change=partial(change, **size))

        return [
            Corruption("JPEG 75", each(compress, quality=75)),
            Corruption("JPEG 40", each(compress, quality=40), mild=False),
            Corruption("Blur 0.5 px", each(blur, radius=0.5)),
            Corruption("Blur 1 px", each(blur, radius=1)),
            *self.gain_corruptions("Brightness"),
        ]

    def each(self, unit: Array, change: Change) -> Array:
        """Apply a change of `changes.py` to every picture of a batch."""
        changed = [change(picture) for picture in np.moveaxis(unit, self.channel_axis, -1)]
        return np.moveaxis(np.stack(changed), -1, self.channel_axis)

    def fit_filter(
        self,
        x: Array,
        gradients: Callable[[], Array],
        logits_of: Change,
        domain: "Domain",
        scale: float,
        rng: np.random.Generator,
    ) -> PictureFilter | None:
        return fit_wiener_filter(x, gradients(), logits_of, domain, scale, rng)

    def draw(self, after: Array, before: Array | None, *, bgr: bool) -> list[str]:
        from ...reports.images import picture_uri  # Matplotlib is slow to import.

        rows = [after]
        if before is not None:
            change = after - before
            rows = [before, 0.5 + change / (2 * np.abs(change).max() or 1), after]
        pictures = np.moveaxis(np.stack(rows), self.channel_axis, -1)
        return [picture_uri(picture[..., ::-1] if bgr else picture) for picture in pictures]
