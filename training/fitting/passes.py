"""Build the probe: choose what the perturbed pass does, and how far it runs."""

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from ...detector.graph.noisy_copies import Perturbation
from ...detector.probe.opinion import SecondOpinion
from ...detector.probe.run import ProbePlan
from ...detector.tensors import Array
from ...toolkit.noise import draw_noise
from .options import FitOptions
from .preparation import FitSetup
from .screen import add_screen_graph

if TYPE_CHECKING:
    from ...toolkit.attacks.base import Differentiable

NOISE_BESIDE_FILTER = 0.25
"""Beside a filter, the noise is this share of what it would be alone."""


def plan_passes(
    setup: FitSetup,
    options: FitOptions,
    model: "Differentiable | None",
    opinion: SecondOpinion | None,
    rng: np.random.Generator,
    screen_rng: np.random.Generator,
) -> tuple[ProbePlan, Perturbation]:
    """Where the modality can fit a filter, that takes the place of most of the noise.

    A large model cannot afford both a whole perturbed pass and a second opinion, so its perturbed
    pass stops at the first tap.
    """
    classifier, domain, trial = setup.classifier, setup.domain, setup.trial
    perturbation = Perturbation(draw_noise(setup.scales, setup.row_shape, domain, rng))
    if opinion and classifier.is_large:
        perturbation = replace(perturbation, depth=1)
    if model is None:
        return replace(classifier.probe(perturbation), opinion=opinion), perturbation
    gradients = cache(lambda: model.gradients(trial))

    def logits_of(x: Array) -> Array:
        return classifier.logits(trial.holding(x))

    if not options.noise and classifier.model_spec.input.axis == 0:
        scale = max(setup.scales)
        if found := domain.modality.fit_filter(trial.x, gradients, logits_of, domain, scale, rng):
            perturbation = replace(
                perturbation, noise=NOISE_BESIDE_FILTER * perturbation.noise, filter=found
            )
    plan = classifier.probe(perturbation)
    if options.fast:
        plan = add_screen_graph(plan, setup, gradients(), screen_rng)
    return replace(plan, opinion=opinion), perturbation
