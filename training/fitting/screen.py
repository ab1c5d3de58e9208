"""Fit the screen of a fast bundle, which picks the rows that get the second pass."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...detector.errors import InputError
from ...detector.features import Features, screen_features
from ...detector.probe.run import ProbePlan
from ...detector.probe.screen import with_screen
from ...detector.probe.statistics import LayerStatistics
from ...detector.scorer import ATTACK_HEAD, Scorer, Screen
from ...detector.tensors import Array
from ...toolkit.modalities.pictures.filters import SIDE, fit_roughness_filters
from ...toolkit.shares import FEWEST_FOR_A_SHARE
from ...toolkit.statistics import auroc
from .heads import FITTERS
from .heads.base import TrainingExamples, finite_vectors
from .heads.profile import taps_read
from .preparation import FitSetup
from .report import Report, share
from .scorer import scale_head

_DOUBTED = 0.08
"""The share of clean rows that get the second pass. Each 1% of them adds 2% to the model's time."""
_NOTABLE_LOSS = 0.02
_LEAST_SAVING = 0.2


def add_screen_graph(
    plan: ProbePlan, setup: FitSetup, gradients: Array, rng: np.random.Generator
) -> ProbePlan:
    """`gradients` are the model's, at the trial rows."""
    spec, x, axis = plan.model_spec, setup.trial.x, setup.domain.modality.channel_axis
    if axis is None or spec.input.axis != 0 or min(np.delete(x.shape, [0, axis])) < SIDE:
        raise InputError(
            f"--fast is for pictures of at least {SIDE} by {SIDE} pixels, since its screen reads "
            "their texture. The model's input must have a height, a width and channels, and "
            f"this has {spec.input.shape_text}; fit without it"
        )
    filters, classifier = fit_roughness_filters(x, gradients, setup.domain, rng), setup.classifier
    return with_screen(plan, filters, taps_read(spec.taps), classifier.sample, classifier.runtime)


def fit_screen(
    examples: TrainingExamples, tuning: LayerStatistics, scorer: Scorer, rng: np.random.Generator
) -> Screen:
    """It need not learn to pass harmless changes: to doubt them costs time, but flags nothing."""
    from ...toolkit.attacks.base import seeded  # These import torch.
    from .heads.mlp_training import train_mlp

    lead_scale = float(scorer.features.lead_scale)

    def features(*parts: LayerStatistics) -> Features:
        return screen_features(LayerStatistics.join(parts).symbols(), scorer.classes, lead_scale)

    with seeded(rng):
        head = train_mlp(
            *map(
                finite_vectors,
                (features(examples.clean), features(*examples.attacked, *examples.marked_attacks)),
            )
        )
    fitters = {fitter.name: fitter for fitter in FITTERS}
    shared = (scaled for scaled in scorer.heads if fitters[scaled.name].clean_pass)
    heads = (scale_head(ATTACK_HEAD, head, fitters[ATTACK_HEAD].weight, features(tuning)), *shared)
    screen = Screen(lead_scale, heads, limit=0, doubted=_DOUBTED)
    scores = replace(scorer, screen=screen).screen_scores(tuning.symbols()).by_head.max().numpy()
    return replace(screen, limit=float(np.quantile(scores, 1 - _DOUBTED)))


def screen_report(
    scorer: Scorer, clean: LayerStatistics, attacked: Sequence[LayerStatistics]
) -> Report | None:
    """What the screen saves and what it loses, on held-out rows. None if there is none."""
    if not scorer.screen:
        return None

    def mean_auroc(judge: Scorer) -> float | None:
        enough = [hits for hits in attacked if len(hits) >= FEWEST_FOR_A_SHARE]
        negatives, *each = (judge.score(rows)[0] for rows in (clean, *enough))
        return float(np.mean([auroc(negatives, scores) for scores in each])) if each else None

    return {
        "second_pass": share(scorer.doubts(clean)),
        "auroc": mean_auroc(scorer),
        "auroc_without": mean_auroc(replace(scorer, screen=None)),
    }


def screen_warnings(found: Report | None) -> list[str]:
    if not found or not found["auroc"] or found["auroc_without"] - found["auroc"] < _NOTABLE_LOSS:
        return []
    return [
        f"On this model --fast lowers the mean AUROC from {found['auroc_without']:.3f} to "
        f"{found['auroc']:.3f}. Fit without it if you can spare the time."
    ]


def saving_warnings(cost: Report) -> list[str]:
    if "plain_ratio" not in cost or cost["ratio"] < (1 - _LEAST_SAVING) * cost["plain_ratio"]:
        return []
    return [
        f"On this model --fast saves little: {cost['ratio']:.1f} times the bare model, against "
        f"{cost['plain_ratio']:.1f} without it. Fit without it."
    ]
