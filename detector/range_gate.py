"""Inputs on another scale than the fitted data are a preprocessing mistake, and not an attack."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .graph.symbols import Symbol, concat


@dataclass(frozen=True)
class RangeGate:
    """Limits on a row's values, which lie well outside anything in the fitted data."""

    name: ClassVar[str] = "range"
    reason: ClassVar[str] = "out_of_range"

    lowest: float
    highest: float
    narrowest: float
    """The least gap between a row's smallest and largest value."""
    fitted_low: float
    fitted_high: float
    """The range of the fitted data itself, for messages."""

    def compare(self, lowest: float, highest: float) -> str:
        return (
            f"their values run from {lowest:.4g} to {highest:.4g}, and the fitted data's from "
            f"{self.fitted_low:.4g} to {self.fitted_high:.4g}"
        )

    def excess(self, lowest: Symbol, highest: Symbol) -> Symbol:
        """How far rows with these smallest and largest values are past the limits; 0 if within."""
        weights = np.array([[-1.0, 0], [0, 1], [1, -1]])
        limits = np.array([self.lowest, -self.highest, self.narrowest], float)
        return concat(lowest, highest).linear(weights, limits).relu().sum()
