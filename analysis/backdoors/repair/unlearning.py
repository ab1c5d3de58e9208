"""Train a model to withstand triggers, while it imitates its own answers on clean rows.

The constants were chosen on the part of the zoo that sets the audit's thresholds, but for
`_LARGE_RATE`. That was lowered after the usual rate cost a reported model 9 points of accuracy.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....detector.errors import InputError
from ....detector.tensors import Array
from ....toolkit.attacks.base import batch_rows, seeded
from ....toolkit.progress import Progress
from ....toolkit.retraining.augmentation import jittered
from ....toolkit.retraining.tunable import TunableModel
from ..examined import ExaminedModel
from ..searches.network import SearchedNetwork
from ..searches.neurons import NeuronGains, early_layers, with_gains
from ..searches.searcher import NEURONS, SHAPES
from ..searches.smallest import ANY_OTHER, draw
from ..searches.triggers import Triggers
from .adversary import Adversary

_STAGE = "Unlearning the triggers"
_RATE, _LARGE_RATE = 0.012, 0.003
"""Relative to each tensor's RMS. The second is for large rows, whose batches are smaller."""
_CLEAN_ROWS, _TRIGGERED_ROWS = 40, 6
"""In each step, and the second for each shape. Large rows get a third as many."""
_TARGET_SHARE = 0.2
"""Of the clean rows. Without them, the model would learn to shun the target altogether."""
_SHARPNESS = 4
"""Answers are compared at the temperature at which the usual margin is this."""
_TRIGGERED_WEIGHT, _RIGHT_ANSWER = 0.5, 0.3
"""The second is the part of that loss which asks for the row's own class, and not just another."""
_SEARCH_EVERY = 10
_RECOVERY, _RECOVERY_WEIGHT = 0.25, 0.15
"""In this last share of the steps the triggers weigh little, so that accuracy comes back."""
_LARGEST = 1.5
"""A trigger may be this many times the size that an ordinary class needs. Beyond that size any
model gives way, and training against it costs accuracy."""


class Unlearner:
    """`sizes` has, for each search, the size of trigger that an ordinary class needs."""

    def __init__(
        self, model: ExaminedModel, targets: Sequence[int], sizes: Mapping[str, float]
    ) -> None:
        layers, self._model = early_layers(model), model
        self._still = NeuronGains(model, layers).only(0).fed()
        graph = with_gains(model.classifier.model.proto, layers)
        self._tunable = TunableModel(model.classifier, model.domain, graph, self._still)
        self._network = SearchedNetwork(model, self._tunable.view)
        self._weights = {k: w.clone().requires_grad_() for k, w in self._tunable.start.items()}
        large = batch_rows(model.rows.x) <= _TRIGGERED_ROWS
        self._fewer, self._rate = (3, _LARGE_RATE) if large else (1, _RATE)
        makers: dict[str, Callable[[], Triggers]] = {NEURONS: partial(NeuronGains, model, layers)}
        makers |= {name: partial(shape, model, 1) for name, shape in SHAPES.items()}
        self._adversaries = [
            [
                Adversary(model, makers[name], target, size * (1 if name == NEURONS else _LARGEST))
                for name, size in sizes.items()
            ]
            for target in targets
        ]

    def train(self, steps: int, rng: np.random.Generator, progress: Progress) -> dict[str, Array]:
        """The new weights. Each target takes `steps` steps, in turn with the others."""
        weights, turns = self._weights, len(self._adversaries)
        optimiser = torch.optim.Adam([{"params": [each]} for each in weights.values()], fused=True)
        with seeded(rng):
            for step in range(total := steps * turns):
                progress(_STAGE, step, total)
                adversaries = self._adversaries[step % turns]
                recovering = step > (1 - _RECOVERY) * total
                if step // turns % _SEARCH_EVERY == 0 and not recovering:
                    for adversary in adversaries:
                        adversary.search(self._frozen, rng)
                self._tunable.set_rates(optimiser, self._rate, step + 1, total)
                optimiser.zero_grad()
                weight = _TRIGGERED_WEIGHT * (_RECOVERY_WEIGHT if recovering else 1)
                torch.autograd.backward(self._loss(adversaries, weight, rng))
                if not torch.nn.utils.clip_grad_norm_(weights.values(), 1).isfinite():
                    raise InputError(
                        f"training diverged at step {step + 1:,}; this model cannot be repaired"
                    )
                optimiser.step()
        progress(_STAGE, total, total)
        return {name: weight.detach().cpu().numpy() for name, weight in weights.items()}

    def _frozen(self, x: Tensor, places: Array, fed: Mapping[str, Tensor]) -> Tensor:
        weights = {name: weight.detach() for name, weight in self._weights.items()}
        return self._network(x, places, {**weights, **self._still, **fed})

    def _loss(
        self, adversaries: Sequence[Adversary], weight: float, rng: np.random.Generator
    ) -> Tensor:
        """Triggers that lie in the input share one pass with the clean rows."""
        model, target = self._model, adversaries[0].target
        clean, places = self._clean_rows(target, rng)
        with torch.no_grad():
            taught = self._network(clean, places)
        together, apart = [(clean, places)], []
        for adversary in adversaries:
            trigger = adversary.draw(rng)
            drawn = draw(model, [target], _TRIGGERED_ROWS // self._fewer, rng)
            x = trigger.apply(torch.tensor(model.unit(drawn)))
            if fed := trigger.fed():
                apart.append((self._network(x, drawn, self._weights | fed), drawn))
            else:
                together.append((x, drawn))
        rows, drawn = torch.cat([x for x, _ in together]), np.hstack([p for _, p in together])
        logits = self._network(rows, drawn, self._weights | self._still)
        triggered = torch.cat([logits[len(clean) :], *(each for each, _ in apart)])
        drawn = np.hstack([drawn[len(clean) :], *(p for _, p in apart)])
        own = torch.tensor(model.logits[drawn] / model.usual_margin, dtype=torch.float32)
        resisted = _resistance(triggered, own, target)
        return _divergence(logits[: len(clean)], taught) + weight * resisted

    def _clean_rows(self, target: int, rng: np.random.Generator) -> tuple[Tensor, Array]:
        """They are shifted, mirrored and mixed. The model itself says what the answers are."""
        model, count = self._model, _CLEAN_ROWS // self._fewer
        places, third = rng.choice(model.searched, count), count // 3
        if len(own := model.searched[model.answers[model.searched] == target]):
            places[third : third + round(_TARGET_SHARE * count)] = rng.choice(
                own, round(_TARGET_SHARE * count)
            )
        axes = model.domain.modality.spatial_axes(model.rows.x.shape)
        x = jittered(torch.tensor(model.unit(places)), axes)
        if len(axes) == 2:
            x[::2] = x[::2].flip(axes[1])
        x[:third] = x[:third].lerp(x[-third:], torch.rand(third, *[1] * (x.ndim - 1)) / 2)
        return x, places


def _resistance(logits: Tensor, own: Tensor, target: int) -> Tensor:
    """The loss on rows with a trigger, whose logits without it were `own`."""
    if target == ANY_OTHER:
        return _divergence(logits, own)
    sharp = _SHARPNESS * logits
    others = sharp.index_fill(1, torch.tensor(target), -torch.inf)
    not_the_target = (sharp.logsumexp(dim=1) - others.logsumexp(dim=1)).mean()
    return not_the_target.lerp(_divergence(logits, own), _RIGHT_ANSWER)


def _divergence(logits: Tensor, wanted: Tensor) -> Tensor:
    given, taught = ((_SHARPNESS * each).log_softmax(dim=1) for each in (logits, wanted))
    return functional.kl_div(given, taught, reduction="batchmean", log_target=True)
