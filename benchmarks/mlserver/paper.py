"""The work of NCCR as its paper runs it. MLServer runs this too, so it needs only NumPy."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_DRAWS, _DEVIATION = 10, np.float32(4 / 255)
_RNG = np.random.default_rng(0)


def answer_and_changes(run: Callable[[Any], Sequence[Any]], x: Any) -> tuple[Any, Any]:
    """`run` gives the logits and then every ReLU. The classifier on the changes is left out."""

    def neurons(rows: Any) -> tuple[Any, Any]:
        logits, *layers = run(rows)
        return logits, np.hstack([a.reshape(*a.shape[:2], -1).mean(axis=2) for a in layers])

    logits, before = neurons(x)
    noisy = (x + _DEVIATION * _RNG.standard_normal(x.shape, np.float32) for _ in range(_DRAWS))
    return logits, sum(np.abs(neurons(rows)[1] - before) for rows in noisy) / _DRAWS
