"""Train a twin: a copy of the model that withstands small attacks. This part needs torch."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....detector.tensors import Array
from ....toolkit.attacks.base import Network, batch_rows, seeded
from ....toolkit.attacks.descent import soft_margin
from ....toolkit.retraining.augmentation import jittered
from ....toolkit.retraining.tunable import TunableModel
from ....toolkit.statistics import margins
from ..budget import seconds_of

BATCH = 32

_RATE = 0.008
"""Relative to each tensor's RMS."""
_RAMP = 0.3
"""The share of the steps over which epsilon rises from 0."""
_SOFTENED_MARGIN = 4.5
"""The model's answers are softened until its usual margin is this."""


class TwinTrainer:
    """Fine-tunes a model on its own answers, with half of each batch attacked by one-step PGD."""

    def __init__(
        self, model: TunableModel, unit: Array, logits: Array, axes: tuple[int, ...], epsilon: float
    ) -> None:
        """`unit` are clean rows in unit space, which may be shifted along `axes`."""
        self._model, self._x, self._axes, self._epsilon = model, torch.tensor(unit), axes, epsilon
        self._temperature = max(float(np.median(margins(logits))), 1e-6) / _SOFTENED_MARGIN
        self._answers = torch.tensor(logits / self._temperature).softmax(dim=1)
        self._weights = {k: weight.clone().requires_grad_() for k, weight in model.start.items()}

    def step_seconds(self, rng: np.random.Generator) -> float:
        """About how long a step takes. It is timed on as many rows as are attacked at once."""
        rows = torch.arange(count := min(2 * batch_rows(self._x.numpy()), BATCH))
        with seeded(rng):
            seconds = min(
                seconds_of(lambda: self._add_gradients(rows, self._epsilon)) for _ in range(2)
            )
        return seconds * BATCH / count

    def train(
        self, steps: int, rng: np.random.Generator, progress: Callable[[int, int], None]
    ) -> dict[str, Array] | None:
        """The twin's weights, or None if training diverged."""
        weights = self._weights
        optimiser = torch.optim.Adam([{"params": [each]} for each in weights.values()], fused=True)
        with seeded(rng):
            for step in range(1, steps + 1):
                progress(step - 1, steps)
                self._model.set_rates(optimiser, _RATE, step, steps)
                optimiser.zero_grad()
                epsilon = self._epsilon * min(step / (_RAMP * steps), 1)
                drawn = torch.randint(len(self._x), (BATCH,))
                for rows in torch.split(drawn, 2 * batch_rows(self._x.numpy())):
                    self._add_gradients(rows, epsilon)
                if not torch.nn.utils.clip_grad_norm_(weights.values(), BATCH).isfinite():
                    return None
                optimiser.step()
        progress(steps, steps)
        return {name: weight.detach().cpu().numpy() for name, weight in weights.items()}

    def _add_gradients(self, rows: Tensor, epsilon: float) -> None:
        x, answers, half = jittered(self._x[rows], self._axes), self._answers[rows], len(rows) // 2
        frozen = self._model.with_weights({k: w.detach() for k, w in self._weights.items()})
        attacked = _one_step(frozen, x[half:], answers[half:].argmax(dim=1), epsilon)
        logits = self._model.with_weights(self._weights)(torch.cat([x[:half], attacked]))
        # The twin starts twice as sure as it is asked to be, which soon passes.
        loss = functional.cross_entropy(2 * logits / self._temperature, answers, reduction="sum")
        torch.autograd.backward(loss)


def _one_step(model: Network, x: Tensor, classes: Tensor, epsilon: float) -> Tensor:
    """FGSM from a random start, which trains nearly as well as PGD (Wong et al., 2020)."""
    change = torch.empty_like(x).uniform_(-epsilon, epsilon).requires_grad_()
    (gradient,) = torch.autograd.grad(
        soft_margin(model((x + change).clamp(0, 1)), classes).sum(), change
    )
    change = change.detach() + 1.25 * epsilon * gradient.nan_to_num(0, 0, 0).sign()
    return (x + change.clamp(-epsilon, epsilon)).clamp(0, 1)
