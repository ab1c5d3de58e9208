"""Inputs on another scale than the fitted data: a preprocessing mistake, not an attack."""

from dataclasses import dataclass
from typing import ClassVar

from ..tensors import Array


@dataclass(frozen=True)
class RangeGate:
    """Limits that lie well outside anything in the fitted data."""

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

    def trips(self, lowest: Array, highest: Array) -> list[bool]:
        """From each row's smallest and largest value."""
        return [
            low < self.lowest or high > self.highest or high - low < self.narrowest
            for low, high in zip(lowest.tolist(), highest.tolist(), strict=True)
        ]
