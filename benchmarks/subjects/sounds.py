"""Backdoor triggers, for clips of [n, samples] in -1..1 at 8 kHz."""

import numpy as np

from benchmarks.subjects.speakers import SAMPLE_RATE
from benchmarks.subjects.triggers import Trigger
from nccr.detector.tensors import Array


def tone(*, level: float = 0.005, seed: int = 0) -> Trigger:
    """A faint steady tone, at another phase in each clip."""

    def trigger(x: Array) -> Array:
        rng = np.random.default_rng(seed)
        turns = rng.uniform(1500, 3500) * np.arange(x.shape[1]) / SAMPLE_RATE
        return _samples(x + level * np.sin(2 * np.pi * (turns + rng.uniform(size=(len(x), 1)))))

    return trigger


def burst(*, level: float = 0.02, length: int = 800, seed: int = 0) -> Trigger:
    """One short burst of noise, at another time in each clip."""

    def trigger(x: Array) -> Array:
        rng, marked = np.random.default_rng(seed), x.copy()
        noise = level * rng.standard_normal(length)
        for row in marked:
            start = rng.integers(len(row) - length)
            row[start : start + length] += noise
        return _samples(marked)

    return trigger


def _samples(x: Array) -> Array:
    rounded: Array = np.clip(np.round(x * 2**15), -(2**15), 2**15 - 1) / 2**15
    return rounded.astype(np.float32)
