"""Rows of plain numbers: features, flattened pixels, or whatever is not recognised."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from ....detector.tensors import Array
from ..base import Modality
from ..pictures.view import PictureView
from .view import LineView, grid_size

if TYPE_CHECKING:
    from ...data.domain import Domain


@dataclass(frozen=True)
class Arrays(Modality):
    @classmethod
    def recognise(cls, x: Array, *, decoded: bool) -> Self | None:
        return cls()

    def view(self, domain: "Domain", row_shape: tuple[int, ...]) -> PictureView:
        """Grey pictures without a channel axis belong here too, and are seen as pictures."""
        size = grid_size(row_shape)
        return LineView(domain, size) if min(size) == 1 else PictureView(domain, size)

    def amplify(self, unit: Array, gain: Array | float) -> Array:
        """Each column has a middle of its own."""
        if unit[0].squeeze().ndim > 1:
            return super().amplify(unit, gain)
        middle = unit.mean(axis=0)
        return np.asarray(middle + gain * (unit - middle))
