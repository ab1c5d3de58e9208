"""Resynthesis (Wu et al., 2022): rebuilding a clip from its mel spectrogram undoes an attack.

This is the paper's Griffin-Lim variant; its neural vocoder does better. The iteration has momentum
(Perraudin et al., 2013), so 32 rounds serve. The paper's score is a verification system's. Here it
is the predicted speaker's logit, log-odds or probability. The lesson chooses which, and the number
of mel bands.
"""

from functools import partial
from itertools import product

import numpy as np
import torch
from scipy.special import expit

from benchmarks.baselines.base import Lesson
from benchmarks.baselines.classifier import OnnxNetwork, in_chunks, log_odds, split
from benchmarks.baselines.learning import auroc, sample_attacked, spread
from benchmarks.baselines.spectra import FFT, SAMPLE_RATE, analyse, synthesise
from nccr.detector.tensors import Array

_BANDS = (40, 64)
_ROUNDS, _MOMENTUM = 32, 0.9
_TUNING_ROWS = 150


class Resynthesis:
    passes = 2.0

    def __init__(self, lesson: Lesson) -> None:
        self._model = OnnxNetwork(lesson.model)
        clean = lesson.clean[spread(len(lesson.clean), _TUNING_ROWS)]
        attacked = sample_attacked(lesson.attacked, _TUNING_ROWS)
        changes = {b: (self._changes(clean, b), self._changes(attacked, b)) for b in _BANDS}
        aurocs = {
            (bands, kind): auroc(*(each[kind] for each in changes[bands]))
            for bands, kind in product(_BANDS, range(3))
        }
        self._bands, self._kind = max(aurocs, key=lambda choice: aurocs[choice])

    def score(self, x: Array) -> Array:
        change: Array = self._changes(x, self._bands)[self._kind]
        return change

    def _changes(self, x: Array, bands: int) -> Array:
        """[3, n]: in the logit, the log-odds and the probability."""
        rebuild = partial(resynthesise, bands=bands)
        before = self._model.logits(x)
        after = in_chunks(lambda chunk: self._model.logits(rebuild(chunk)), x)
        speakers = before.argmax(axis=1)

        def scores(logits: Array) -> Array:
            odds = log_odds(logits, speakers)
            return np.stack([split(logits, speakers)[0], odds, expit(odds)])

        changes: Array = np.abs(scores(before) - scores(after))
        return changes


def resynthesise(x: Array, *, bands: int) -> Array:
    hertz = np.fft.rfftfreq(FFT, 1 / SAMPLE_RATE)
    edges = 700 * np.expm1(np.linspace(0, np.log1p(hertz[-1] / 700), bands + 2))
    mel = np.stack([np.interp(hertz, edges[i : i + 3], [0, 1, 0]) for i in range(bands)])
    there_and_back = torch.tensor(np.linalg.pinv(mel) @ mel, dtype=torch.float32)
    magnitudes = (there_and_back @ analyse(torch.tensor(x)).abs()).clamp(min=0)

    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, magnitudes.shape[1:])
    guess = last = magnitudes * torch.tensor(np.exp(1j * angles), dtype=torch.complex64)
    for _ in range(_ROUNDS):
        consistent = analyse(synthesise(magnitudes * guess.sgn(), x.shape[1]))
        guess, last = consistent + _MOMENTUM * (consistent - last), consistent
    return synthesise(magnitudes * guess.sgn(), x.shape[1]).clamp(-1, 1).numpy()
