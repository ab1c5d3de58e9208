"""Rows of plain numbers: a table's columns, features, or anything else that is not recognised."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from ....detector.tensors import Array
from ..base import Modality
from ..pictures.view import PictureView
from .view import TableView, grid_size

if TYPE_CHECKING:
    from ...data.domain import Domain


@dataclass(frozen=True)
class Tables(Modality):
    @classmethod
    def recognise(cls, x: Array, *, decoded: bool) -> Self:
        return cls()

    def view(self, domain: "Domain", row_shape: tuple[int, ...]) -> PictureView:
        """Grey pictures without a channel axis belong here too, and are seen as pictures."""
        size = grid_size(row_shape)
        return TableView(domain, size) if min(size) == 1 else PictureView(domain, size)

    def amplify(self, unit: Array, gain: Array | float) -> Array:
        """Each column has a middle of its own."""
        if unit[0].squeeze().ndim > 1:
            return super().amplify(unit, gain)
        middle = unit.mean(axis=0)
        return np.asarray(middle + gain * (unit - middle))
