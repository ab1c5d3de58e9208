"""Minimal attacks stop as soon as they cross a boundary, so two classes all but tie."""

from dataclasses import dataclass
from typing import ClassVar

from ..features import Features
from ..tensors import Array


@dataclass(frozen=True)
class MarginHead:
    kind: ClassVar[str] = "margin"
    reason: ClassVar[str] = "adversarial"

    def score(self, features: Features) -> Array:
        return -features.log_margin
