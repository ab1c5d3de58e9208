"""A user's own attacks on a table. They share no code with nccr's, and run on scikit-learn."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.tabular.subjects import TableSubject
from nccr.detector.tensors import Array

ONE_FIELD, COPIED = "Edits to 1 field, 2 SD", "Copied fields, up to 5"

_STEPS = 20


class OwnAttacker:
    """Moves rows of the rarer classes to `target`. Each attack gives the rows that it made."""

    def __init__(self, subject: TableSubject, rows: pd.DataFrame, target: int, seed: int) -> None:
        self._subject, self._rows, self._target = subject, rows, target
        known = subject.fitting[subject.numbers].to_numpy(float)
        self._x = rows[subject.numbers].to_numpy(float)
        self._spread, self._is_whole = known.std(axis=0), (known == known.round()).all(axis=0)
        self._low, self._high = np.minimum(known.min(0), self._x), np.maximum(known.max(0), self._x)
        is_honest = subject.logits(subject.judging).argmax(axis=1) == target
        honest = subject.judging[subject.numbers].to_numpy(float)[is_honest]
        self._donors = np.random.default_rng(seed).choice(honest, len(rows))

    def attacks(self) -> dict[str, Callable[[], pd.DataFrame]]:
        """Those that `fit` also reports have the names that it gives them."""
        return {
            **{f"PGD {size:g} SD": partial(self._pgd, size) for size in (0.25, 0.5, 1)},
            "PGD until fooled, 0.02 SD a step": partial(self._pgd, 2, stop=True),
            ONE_FIELD: partial(self._edits, 1, 2),
            "Edits to 5 fields, 1 SD": partial(self._edits, 5, 1),
            COPIED: self._copied,
        }

    def _pgd(self, size: float, chosen: Array | int = 1, *, stop: bool = False) -> pd.DataFrame:
        step, steps = np.zeros_like(self._x), 10 * _STEPS if stop else _STEPS
        for _ in range(steps):
            rows = self._sent(step)
            going = (self._lead(rows) <= 0)[:, None] if stop else 1
            push = np.sign(self._subject.gradient(rows, self._target)) * chosen * going
            step = (step + 2 * size / steps * push).clip(-size, size)
        return self._sent(step)

    def _edits(self, fields: int, size: float) -> pd.DataFrame:
        gradient = self._subject.gradient(self._rows, self._target)
        moved = self._sent(size * np.sign(gradient))[self._subject.numbers].to_numpy(float)
        ranks = np.argsort(-gradient * (moved - self._x), axis=1).argsort(axis=1)
        return self._pgd(size, ranks < fields)

    def _copied(self) -> pd.DataFrame:
        x, columns = self._x, np.arange(self._x.shape[1])
        for _ in range(5):
            leads = [
                self._lead(self._frame(np.where(columns == i, self._donors, x))) for i in columns
            ]
            going = self._lead(self._frame(x)) <= 0
            best = columns == np.argmax(leads, axis=0)[:, None]
            x = np.where(best & going[:, None], self._donors, x)
        return self._frame(x)

    def _sent(self, step: Array) -> pd.DataFrame:
        change = step * self._spread
        change = np.where(self._is_whole, np.trunc(change), change)
        return self._frame((self._x + change).clip(self._low, self._high))

    def _frame(self, x: Array) -> pd.DataFrame:
        return self._rows.assign(**dict(zip(self._subject.numbers, x.T, strict=True)))

    def _lead(self, rows: pd.DataFrame) -> Array:
        logits = self._subject.logits(rows)
        return np.asarray(logits[:, self._target] - np.delete(logits, self._target, 1).max(axis=1))
