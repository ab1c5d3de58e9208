"""NCCR as its paper describes it, in sections 3.2, 4 and 5.1.

The paper leaves these open. A neuron is a channel's mean, and its change is absolute. The noise
has a deviation of half its bound. The MLP reads standardised logarithms, and is wider than the
paper's, whose 1,792 parameters would leave two hidden units for a ResNet-20's neurons.
"""

import zlib
from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from benchmarks.baselines.base import Lesson
from benchmarks.baselines.classifier import OnnxNetwork, channel_means, in_chunks
from benchmarks.baselines.learning import labelled, sample_attacked
from nccr.detector.tensors import Array

_DRAWS = 10
_STEPS, _BATCH = 1000, 64


class PublishedNccr:
    passes = 1.0 + _DRAWS

    def __init__(self, lesson: Lesson) -> None:
        attacked = sample_attacked(lesson.attacked)
        self._features = feature_function(lesson)
        self._head = train_head(self._features(lesson.clean), self._features(attacked))

    def score(self, x: Array) -> Array:
        return self._head(self._features(x))


def feature_function(lesson: Lesson) -> Callable[[Array], Array]:
    """From rows to [n, neurons]: how far noise moves each neuron, on average."""
    model = OnnxNetwork.tapped(lesson.model)
    lowest, bound = -1 if lesson.clean.ndim == 2 else 0, lesson.noise

    def neurons(x: Array) -> Array:
        return np.hstack(model.pooled(x, channel_means))

    def changes(x: Array) -> Array:
        # Seeded by the row, so that its noise is its own whichever batch it comes in.
        rngs = [np.random.default_rng(zlib.crc32(row.tobytes())) for row in x]
        before = neurons(x)
        total = np.zeros_like(before)
        for _ in range(_DRAWS):
            draw = np.stack([rng.standard_normal(x.shape[1:], np.float32) for rng in rngs])
            noisy = np.clip(x + np.clip(draw * bound / 2, -bound, bound), lowest, 1)
            total += np.abs(neurons(noisy) - before)
        return total / _DRAWS

    return lambda x: in_chunks(changes, x)


def train_head(clean: Array, attacked: Array) -> Callable[[Array], Array]:
    """Learn from two sets of features. The result maps features to the log-odds of an attack."""
    features, truth = labelled(clean, attacked)
    # A neuron that is off has no change, and so no logarithm.
    floor = 0.1 * features.mean(axis=0) + 1e-9
    logs = np.log(features + floor)
    mean, deviation = logs.mean(axis=0), logs.std(axis=0) + 1e-3

    def prepare(rows: Array) -> torch.Tensor:
        return torch.tensor((np.log(rows + floor) - mean) / deviation, dtype=torch.float32)

    inputs, targets = prepare(features), torch.tensor(truth, dtype=torch.float32)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        network = nn.Sequential(
            *(nn.Dropout(0.2), nn.Linear(len(mean), 128), nn.ReLU()),
            *(nn.Dropout(0.2), nn.Linear(128, 32), nn.ReLU(), nn.Linear(32, 1), nn.Flatten(0)),
        )
        optimiser = torch.optim.AdamW(network.parameters(), 1e-3, weight_decay=0.1)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _STEPS)
        for rows in torch.randint(len(inputs), (_STEPS, _BATCH)):
            optimiser.zero_grad()
            odds = network(inputs[rows])
            loss = nn.functional.binary_cross_entropy_with_logits(odds, targets[rows])
            torch.autograd.backward(loss)
            optimiser.step()
            schedule.step()
    network.eval().requires_grad_(False)
    return lambda rows: network(prepare(rows)).numpy()
