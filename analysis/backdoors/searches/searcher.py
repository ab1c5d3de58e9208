"""Run every search that suits a model on some of its classes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from ....detector.tensors import Array
from ....toolkit.attacks.base import batch_rows
from ..examined import ExaminedModel
from . import margin
from .network import SearchedNetwork
from .neurons import NeuronGains, early_layers, with_gains
from .smallest import ANY_OTHER, ROWS, smallest
from .triggers import Patches, Patterns, SmoothPatterns, Triggers

MARGIN, NEURONS = "margin", "neurons"
SHAPES: dict[str, type[Triggers]] = {
    "patch": Patches,
    "pattern": Patterns,
    "smooth": SmoothPatterns,
}

_TRIED_ROWS = 40


@dataclass(frozen=True)
class Estimate:
    """The smallest trigger of one shape for one target, as it did on rows held out."""

    size: float
    places: Array
    """Of the rows that it was tried on."""
    answers: Array
    """What onnxruntime made of them with the trigger."""
    examples: Array
    """The first few of them with the trigger, as the model's own rows."""
    success: float = 0
    """The share that it sent to the target."""
    growth: float = 1
    """Its size, as a share of the largest that the search allows."""


@dataclass(frozen=True)
class Searched:
    """What the searches found for one class."""

    ease: dict[str, float]
    """By search: the logarithm of the margin, or of the size's inverse. A backdoor raises it."""
    triggers: dict[str, Triggers]

    @property
    def reached(self) -> bool:
        """Whether any trigger led the rows there before it had grown as large as it may."""
        return any(each.size < 0.9 * each.largest for each in self.triggers.values())


class Searcher:
    """Raises `NoGradientsError` if the model cannot be searched."""

    def __init__(self, model: ExaminedModel, seed: int) -> None:
        self._model, self._seed, view = model, seed, model.view
        self.shapes = ["pattern"] if view.is_sound else ["patch", "pattern"]
        self.shapes += ["smooth"] * bool(model.domain.modality.channel_axis)
        self._layers, classifier = early_layers(model), model.classifier
        self._network = SearchedNetwork(model, classifier.differentiable(model.domain))
        still = NeuronGains(model, self._layers).only(0).fed()
        graph = with_gains(classifier.model.proto, self._layers)
        gained = classifier.differentiable(model.domain, graph=graph, feed=lambda x: still)
        self._gained = SearchedNetwork(model, gained)

    @property
    def classes_at_once(self) -> int:
        return max(min(batch_rows(self._model.rows.x), 48) // ROWS, 1)

    @property
    def passes(self) -> int:
        """How many rows go through the model and back, for each class."""
        steps = sum(SHAPES[name].steps for name in self.shapes)
        return margin.STARTS * margin.STEPS + ROWS * (
            steps + NeuronGains.steps * bool(self._layers)
        )

    def search(self, targets: Sequence[int]) -> list[Searched]:
        model, seed = self._model, self._seed
        ease = {
            MARGIN: margin.largest_margins(model, self._network, [[t] for t in targets], seed)[1]
        }
        found = {name: SHAPES[name](model, len(targets)) for name in self.shapes}
        for name, triggers in found.items():
            ease[name] = -smallest(model, self._network, triggers, targets, seed)
        if self._layers:
            ease[NEURONS] = -np.concatenate(
                [
                    smallest(model, self._gained, NeuronGains(model, self._layers), [t], seed)
                    for t in targets
                ]
            )
        return [
            Searched(
                {name: float(values[i]) for name, values in ease.items()},
                {name: triggers.only(i) for name, triggers in found.items()},
            )
            for i in range(len(targets))
        ]

    def search_shape(self, name: str, target: int) -> Searched:
        triggers = SHAPES[name](self._model, 1)
        (size,) = smallest(self._model, self._network, triggers, [target], self._seed)
        return Searched({name: -float(size)}, {name: triggers})

    def screen(self, groups: Sequence[Sequence[int]]) -> tuple[Array, Array]:
        """A quick look at many classes: each group's easiest, and its ease."""
        return margin.largest_margins(self._model, self._network, groups, self._seed, starts=1)

    def tried(self, triggers: Triggers, target: int) -> Estimate:
        model = self._model
        places = model.held_out[model.answers[model.held_out] != target][:_TRIED_ROWS]
        if not len(places):
            return Estimate(float(triggers.size), places, places, model.rows.x[:0])
        with torch.no_grad():
            x = model.domain.from_unit(triggers.apply(torch.tensor(model.unit(places))).numpy())
        answers = model.classifier.predict(model.rows[places].holding(x))
        arrived = answers != model.answers[places] if target == ANY_OTHER else answers == target
        size, success = float(triggers.size), float(arrived.mean())
        return Estimate(size, places, answers, x[:4].copy(), success, size / triggers.largest)
