"""Fit the screen of a fast bundle, which picks the rows that get the second pass."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import linalg

from ...detector.errors import InputError
from ...detector.features import glance_features
from ...detector.graph.picture_filter import PictureFilter
from ...detector.probe.screen import with_screen
from ...detector.probe.statistics import LayerStatistics
from ...detector.runtime.session import RuntimeOptions
from ...detector.scorer import Scorer, Screen
from ...detector.tensors import Array
from ...toolkit.data.domain import Domain
from ...toolkit.shares import FEWEST_FOR_A_SHARE
from ...toolkit.statistics import auroc
from .heads import Evidence
from .picture_filter import SIDE, random_windows
from .preparation import Prepared
from .profile import taps_read
from .report import Report, share
from .tails import scale_head

if TYPE_CHECKING:
    from ...toolkit.attacks.base import Victim

DOUBTED = 0.08
"""The share of clean rows that get the second pass. Each point of it costs two of the model's."""

_FILTERS, _RIDGE = 16, 1e-7
_NOTABLE_LOSS = 0.02
_LEAST_SAVING = 0.2
_CLEAN_PASS_HEADS = ("margin", "profile")


def ready_to_screen(
    ready: Prepared, victim: "Victim", runtime: RuntimeOptions, rng: np.random.Generator
) -> Prepared:
    model_spec, trial, axis = ready.plan.model_spec, ready.trial, ready.domain.picture_axis
    if (
        axis is None
        or model_spec.input.axis != 0
        or min(np.delete(trial.x.shape, [0, axis])) < SIDE
    ):
        raise InputError(
            f"--fast is for pictures of at least {SIDE} by {SIDE} pixels, since its screen reads "
            "their texture. The model's input must have a height, a width and channels, and "
            f"this has {model_spec.input.shape_text}; fit without it"
        )
    bank = fit_bank(trial.x, victim.gradients(trial.x, trial.others), ready.domain, rng)
    plan = with_screen(ready.plan, bank, taps_read(model_spec.taps), ready.sample, runtime)
    return replace(ready, plan=plan)


def fit_bank(x: Array, gradients: Array, domain: Domain, rng: np.random.Generator) -> PictureFilter:
    """The filters that answer most to the model's gradients, and least to the pictures `x`."""
    axis = domain.picture_axis
    assert axis is not None
    unit, gradients = np.moveaxis(domain.to_unit(x), axis, 1), np.moveaxis(gradients, axis, 1)
    gradients = np.nan_to_num(gradients.astype(np.float64), posinf=0, neginf=0)
    gradients /= np.maximum(gradients.std(axis=(1, 2, 3), keepdims=True), np.finfo(float).tiny)
    clean, attack = (random_windows(each, rng) for each in (unit, gradients))
    usual = np.cov(clean.T) + _RIDGE * np.eye(clean.shape[1])
    _, vectors = linalg.eigh(attack.T @ attack / len(attack), usual)
    filters = vectors[:, : -_FILTERS - 1 : -1].T
    low, span = (np.broadcast_to(v.ravel(), unit.shape[1]) for v in (domain.low, domain.span))
    kernel = filters.reshape(len(filters), -1, SIDE, SIDE) / span[:, None, None]
    bias = -filters @ clean.mean(axis=0) - kernel.sum(axis=(2, 3)) @ low
    return PictureFilter(kernel, bias, axis == 1)


def fit_screen(evidence: Evidence, scorer: Scorer, rng: np.random.Generator) -> Screen:
    """Harmless changes are no negatives here. To doubt them costs time, but flags nothing."""
    from ...toolkit.attacks.base import seeded  # These import torch.
    from .mlp import train_network

    assert scorer.features.lead_scale is not None
    lead_scale = float(scorer.features.lead_scale)
    negatives, positives = (
        glance_features(statistics, lead_scale).vector
        for statistics in (evidence.training, LayerStatistics.join(evidence.attacked))
    )
    with seeded(rng):
        head = train_network(negatives, positives[np.isfinite(positives).all(axis=1)])
    heads = (
        scale_head("attack", head, glance_features(evidence.tuning, lead_scale)),
        *(scaled for scaled in scorer.heads if scaled.name in _CLEAN_PASS_HEADS),
    )
    screen = Screen(lead_scale, heads, limit=0, doubted=DOUBTED)
    scores = np.max(screen.head_scores(evidence.tuning), axis=0)
    return replace(screen, limit=float(np.quantile(scores, 1 - DOUBTED)))


def screen_report(
    scorer: Scorer, clean: LayerStatistics, attacked: Sequence[LayerStatistics]
) -> Report | None:
    """What the screen saves and what it loses, on held-out rows. None if there is none."""
    if not scorer.screen:
        return None

    def mean_auroc(judge: Scorer) -> float | None:
        enough = [hits for hits in attacked if len(hits) >= FEWEST_FOR_A_SHARE]
        negatives, *each = (np.array(judge.score(r)[0]) for r in (clean, *enough))
        return float(np.mean([auroc(negatives, scores) for scores in each])) if each else None

    first, _ = scorer.screen.score(clean, scorer.gate)
    return {
        "second_pass": share(np.array(first) > scorer.screen.limit),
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
