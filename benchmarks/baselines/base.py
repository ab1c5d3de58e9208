"""What a baseline is given, and what it must offer."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from nccr.detector.tensors import Array


@dataclass(frozen=True)
class Lesson:
    """All that a baseline may learn from."""

    model: Path
    """ONNX, with one float32 input whose batch axis is free. Its output is logits."""
    clean: Array
    """Pictures [n, channels, height, width] in 0..1, or 8 kHz waveforms [n, samples] in -1..1."""
    labels: Array
    attacked: Mapping[str, Array]
    """Successful attacks on those rows, by attack name. Empty for the baselines on triggers."""
    noise: float
    """The NCCR paper's bound on its noise, in the rows' own units."""


class Baseline(Protocol):
    passes: float
    """Model passes for a row, a gradient being two. If it varies, the mean of the rows so far."""

    def score(self, x: Array) -> Array:
        """[n], higher for a more suspect row. The same rows always get the same scores."""
        ...
