"""Train an ONNX model's weights, through the interpreter."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np
import torch
from torch.nn import functional

from ....detector.errors import InputError
from ....detector.runtime.devices import choose
from ....toolkit.attacks.base import batch_rows, seeded
from ....toolkit.attacks.standard import pgd
from ....toolkit.autodiff.device import reporting_a_full_gpu
from ....toolkit.retraining.tunable import TunableModel, Weights
from ....toolkit.retraining.weights import with_weights
from ..common.model import StudiedModel
from ..common.rows import LabelledSample

_BATCH, _SMALL_BATCH, _FEW_ROWS = 64, 32, 5000
_PGD_STEPS = 5
_RAMP = 0.4
"""The share of the steps over which epsilon rises from 0."""
_SHALLOW = 4
"""Beyond this many layers, the learning rate falls with the square root of the depth."""


@dataclass(frozen=True)
class TrainingSchedule:
    """How long and how fast to train, and against which attack."""

    epochs: int
    rate: float
    """The learning rate, relative to each tensor's RMS, as exporters fold scales into weights."""
    epsilon: float = 0
    """If it is set, each batch also holds PGD's attacks on its rows."""
    ramp: bool = True
    """Raise epsilon gradually. A model that meets all of it at once may collapse to one answer."""


def train(
    classifier: StudiedModel,
    rows: LabelledSample,
    schedule: TrainingSchedule,
    rng: np.random.Generator,
    progress: Callable[[int, int], None],
) -> bytes:
    """Train with Adam on a cosine schedule, and return the new ONNX file."""
    model = TunableModel(classifier, rows.domain)
    weights = {name: weight.clone().requires_grad_() for name, weight in model.start.items()}
    # Every layer's step moves the logits, so a deep network takes smaller ones.
    rate = schedule.rate * sqrt(min(_SHALLOW / len(classifier.widths), 1))
    optimiser = torch.optim.Adam([{"params": [weight]} for weight in weights.values()])
    count = ceil(len(rows) / (_SMALL_BATCH if len(rows) < _FEW_ROWS else _BATCH))
    epochs = (np.array_split(rng.permutation(len(rows)), count) for _ in range(schedule.epochs))
    total = schedule.epochs * count
    with seeded(rng), reporting_a_full_gpu(choose(classifier.runtime.device)):
        for step, batch in enumerate((batch for epoch in epochs for batch in epoch), 1):
            progress(step - 1, total)
            model.set_rates(optimiser, rate, step, total)
            epsilon = schedule.epsilon * (min(step / (_RAMP * total), 1) if schedule.ramp else 1)
            optimiser.zero_grad()
            for part in np.array_split(batch, ceil(len(batch) / batch_rows(rows.x))):
                _add_gradients(model, weights, rows[part], epsilon, len(batch))
            if not torch.nn.utils.clip_grad_norm_(weights.values(), 1).isfinite():
                raise InputError(f"training diverged at step {step:,}; lower the rate")
            optimiser.step()
    progress(total, total)
    return with_weights(classifier.path, {k: w.detach().cpu().numpy() for k, w in weights.items()})


def _add_gradients(
    model: TunableModel,
    weights: Weights,
    rows: LabelledSample,
    epsilon: float,
    batch: int,
) -> None:
    """The loss covers the clean rows too, as a deep model tuned on attacks alone forgets them."""
    frozen = model.with_weights({name: weight.detach() for name, weight in weights.items()})
    x, y = torch.tensor(rows.domain.to_unit(rows.x)), torch.tensor(rows.y)
    versions = [x]
    if epsilon:
        moved = pgd(epsilon=epsilon, steps=_PGD_STEPS)(frozen, x, y).detach()
        versions.append(torch.where(moved.isnan(), x, moved))
    for version in versions:
        loss = functional.cross_entropy(model.with_weights(weights)(version), y, reduction="sum")
        torch.autograd.backward(loss / (batch * len(versions)))
