"""What the probe measures."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ..tensors import Array


@dataclass(frozen=True)
class CleanStatistics:
    """From the clean pass alone. One entry for each row, along the first axis of every array."""

    activation: Array
    """[rows, channels]: each channel's mean. A screen's graph gives only the last channels."""
    logits: Array
    """[rows, classes]."""
    roughness: Array
    """[rows, width]; see `graph/roughness.py`. Only a fast bundle's width is not 0."""
    lowest: Array
    """[rows]: the smallest input value."""
    highest: Array
    """[rows]: the largest input value."""

    def __len__(self) -> int:
        return len(self.logits)

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(*map(np.concatenate, columns))


@dataclass(frozen=True)
class LayerStatistics(CleanStatistics):
    noisy_activation: Array
    """[rows, channels], averaged over the noisy copies."""
    change: Array
    """[rows, channels]: each channel's RMS change under the noise, the NCCR."""
    noisy_logits: Array
    """[rows, classes], averaged over the noisy copies."""

    @property
    def finite(self) -> Array:
        """[rows]: whether the model computed no NaN or infinity."""
        return np.asarray(np.isfinite(np.hstack([self.logits, self.change])).all(axis=1))
