"""Choose the second opinion that suits a model and its data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from ....detector.batch import Batch
from ....detector.errors import InputError, NoGradientsError
from ....detector.features import divergence
from ....detector.graph.symbols import Symbol
from ....detector.probe.opinion import OPINION, OpinionRunner, SecondOpinion
from ....detector.tensors import Array
from ....toolkit.encoders import dinov2
from ....toolkit.encoders.encoder import PHOTOGRAPH_SIDE, Encoder
from ....toolkit.options import NO_ENCODER
from ....toolkit.progress import Progress
from ....toolkit.statistics import auroc
from ..budget import TRIALS, TWIN, TimeBudget
from ..preparation import FitSetup
from .encoder import fit_encoder_opinion, opinion_encoder
from .own_graph import can_move, own_opinion

if TYPE_CHECKING:
    from ....toolkit.attacks.base import Differentiable

_LEAST_AGREEMENT = 0.5
_PILOT_ROWS, _LEAST_PILOT_ROWS, _PILOT_PASSES = 200, 16, 20
_LEAST_AUROC, _NEAR_TIE = 0.6, 0.03
_TWIN_EPOCHS, _LEAST_TWIN_STEPS, _MOST_TWIN_STEPS = 20, 150, 1000
_TWIN_VALUES = 2**25
_WEAKER = "Smooth and compressed attacks pass more often, and a request may cost more."


@dataclass
class OpinionChooser:
    """Makes the second opinions that might suit, and keeps the best. It notes what is missing."""

    setup: FitSetup
    logits: Array
    """The model's, of the training rows."""
    budget: TimeBudget
    rng: np.random.Generator
    progress: Progress
    warnings: list[str] = field(default_factory=list)

    def from_encoder(self, named: Encoder | None, asked: str | None) -> SecondOpinion | None:
        """An encoder that the user `named` is used however little it agrees with the model."""
        shape, modality = self.setup.trial.x.shape, self.setup.domain.modality
        if modality.channel_axis is None or self.setup.classifier.model_spec.input.axis:
            if named:
                raise InputError(
                    "--encoder is for a model that takes pictures, with their rows first"
                )
            return None
        side = min(shape[axis] for axis in modality.spatial_axes(shape))
        # In smaller pictures the encoder sees too little: on CIFAR-10 a twin is more accurate.
        if not named and (asked == NO_ENCODER or side < PHOTOGRAPH_SIDE):
            return None
        try:
            encoder = named or opinion_encoder(dinov2.NAME)
        except dinov2.EncoderUnavailableError as error:
            self.warnings.append(
                f"The bundle has no encoder: {error}. {_WEAKER} "
                "Give an encoder's file with --encoder."
            )
            return None
        opinion, agreement = fit_encoder_opinion(encoder, self.setup, self.logits, self.progress)
        if agreement >= _LEAST_AGREEMENT:
            return opinion
        classes = len(np.unique(self.logits.argmax(axis=1)))
        self.warnings.append(
            f"The encoder {'is of little use' if named else 'was left out'}: from "
            f"{len(self.logits):,} training rows in {classes:,} classes it did not learn to agree "
            f"with the model. {_WEAKER} Give 30 or more rows for each class."
        )
        return opinion if named else None

    def from_model(
        self, model: "Differentiable", epsilons: Sequence[float]
    ) -> SecondOpinion | None:
        """The model itself on moved rows, or a twin on them, whichever tells attacks apart better.

        The twin wins a near tie, since an attack can be made to survive a move.
        """
        setup, classifier = self.setup, self.setup.classifier
        pilot = self._pilot(model, epsilons[-2:][0])
        if not len(pilot[1]):
            return None
        answers = [Symbol.rows(classifier.logits(rows)) for rows in pilot]

        def separation(opinion: SecondOpinion) -> float:
            asked = OpinionRunner(
                opinion, classifier.model.weights, classifier.model_spec, classifier.runtime
            )
            others = (Symbol.rows(asked.add_to(rows).others[OPINION]) for rows in pilot)
            return auroc(*(each.numpy()[:, 0] for each in map(divergence, answers, others)))

        best, best_move, area = None, None, _LEAST_AUROC
        for move in setup.domain.modality.moves(setup.trial.x.shape):
            if can_move(classifier, move):
                moved = own_opinion(classifier, move, None)
                if (found := separation(moved)) > area:
                    best, best_move, area = moved, move, found
        if weights := self._twin(epsilons[len(epsilons) // 2]):
            twin = own_opinion(classifier, best_move, weights)
            if separation(twin) > area - _NEAR_TIE:
                return twin
        return best

    def _pilot(self, model: "Differentiable", epsilon: float) -> tuple[Batch, Batch]:
        """Some tuning rows, which no second opinion learns from, and the attacks that succeed."""
        from ....toolkit.attacks.base import seeded  # These import torch.
        from ....toolkit.attacks.suite import pilot_attack

        setup, classifier, stage = self.setup, self.setup.classifier, "Choosing a second opinion"
        self.progress(stage, 0, 1)
        count = self.budget.rows(
            2 * TRIALS, least=_LEAST_PILOT_ROWS, most=_PILOT_ROWS, runs=_PILOT_PASSES
        )
        clean = setup.data.sample(setup.split.tuning[:count])
        classes = classifier.predict(clean)
        with seeded(self.rng):
            x = model.attack(pilot_attack(epsilon, setup.domain), clean.x, classes, clean.others)
        self.progress(stage, 1, 1)
        attacked = clean.holding(x)
        return clean, attacked[np.flatnonzero(classifier.predict(attacked) != classes)]

    def _twin(self, epsilon: float) -> dict[str, Array] | None:
        from ....toolkit.retraining.tunable import TunableModel  # These import torch.
        from .twin import BATCH, TwinTrainer

        setup, domain = self.setup, self.setup.domain
        count = max(_TWIN_VALUES // prod(setup.row_shape), BATCH)
        rows = setup.data.sample(setup.split.training[:count])
        try:
            if rows.others:
                raise InputError("the model has several inputs")
            model = TunableModel(setup.classifier, domain)
            axes, logits = domain.modality.spatial_axes(rows.x.shape), self.logits[:count]
            trainer = TwinTrainer(model, domain.to_unit(rows.x), logits, axes, epsilon)
            affordable = int(self.budget.seconds(TWIN) / trainer.step_seconds(self.rng))
            if affordable < _LEAST_TWIN_STEPS:
                raise InputError("the budget is too short to train one")
            wanted = np.clip(_TWIN_EPOCHS * len(rows) // BATCH, _LEAST_TWIN_STEPS, _MOST_TWIN_STEPS)
            progress = partial(self.progress, "Training the twin")
            if twin := trainer.train(min(int(wanted), affordable), self.rng, progress):
                return twin
            raise InputError("its training diverged")
        except (InputError, NoGradientsError) as error:
            self.warnings.append(
                f"The second opinion is no robust twin, since {error}. "
                "Attacks that survive a flip or a shift may pass more often."
            )
            return None
