"""Rows of plain numbers: a table's columns, features, or anything else that is not recognised."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ....detector.tensors import Array
from ..base import Modality


@dataclass(frozen=True)
class Tables(Modality):
    @classmethod
    def recognise(cls, x: Array, *, decoded: bool) -> Self:
        return cls()

    def amplify(self, unit: Array, gain: Array | float) -> Array:
        """Each column has a middle of its own."""
        if unit[0].squeeze().ndim > 1:
            return super().amplify(unit, gain)
        middle = unit.mean(axis=0)
        return np.asarray(middle + gain * (unit - middle))
