"""What the probe measures."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from ..tensors import Array


@dataclass(frozen=True)
class Readings:
    """One entry for each row, along the first axis of every array."""

    activation: Array
    """[rows, channels]: each channel's mean."""
    noisy_activation: Array
    """[rows, channels]: the same, averaged over the noisy copies."""
    change: Array
    """[rows, channels]: each channel's RMS change under the noise, the NCCR."""
    logits: Array
    """[rows, classes]."""
    noisy_logits: Array
    """[rows, classes], averaged over the noisy copies."""
    lowest: Array
    """[rows]: the smallest input value."""
    highest: Array
    """[rows]: the largest input value."""

    def __len__(self) -> int:
        return len(self.logits)

    def __getitem__(self, rows: Array) -> "Readings":
        return Readings(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def finite(self) -> Array:
        """[rows]: whether the model computed no NaN or infinity."""
        return np.asarray(np.isfinite(np.hstack([self.logits, self.change])).all(axis=1))

    @staticmethod
    def join(parts: Sequence["Readings"]) -> "Readings":
        columns = ([getattr(part, field.name) for part in parts] for field in fields(Readings))
        return Readings(*map(np.concatenate, columns))
