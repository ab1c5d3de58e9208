"""MEH-FEST (Chen, 2023): an attack leaves high-frequency energy even in the quietest frame.

The paper's band is 7 to 8 kHz, in 16 kHz audio. Here it is the same top eighth: 3.5 to 4 kHz.
"""

import torch

from benchmarks.baselines.base import Lesson
from benchmarks.baselines.classifier import in_chunks
from benchmarks.baselines.spectra import FFT, SAMPLE_RATE, analyse
from nccr.detector.tensors import Array

_LOWEST_BIN = 3500 * FFT // SAMPLE_RATE


class MehFest:
    passes = 0.0

    def __init__(self, lesson: Lesson) -> None:
        """It has nothing to learn."""

    def score(self, x: Array) -> Array:
        return in_chunks(_least_energy, x)


def _least_energy(x: Array) -> Array:
    band = analyse(torch.tensor(x), padded=False)[:, _LOWEST_BIN:]
    return band.abs().square().sum(dim=1).amin(dim=1).numpy()
