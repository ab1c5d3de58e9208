"""Generate failing tests from training rows, and select some: one round of RobOT."""

from math import ceil

import numpy as np

from ....detector.tensors import Array
from ..common.attacks import BOUNDED, attacked, is_right, method_of
from ..common.cache import Step
from ..common.classifier import Classifier
from ..common.context import StudyContext
from ..common.gradients import Differentiable
from ..common.rows import LabelledSample
from ..coverage.options import CoverageOptions
from ..coverage.profile import TrainingProfile, observe
from ..coverage.tracker import CoverageTracker
from ..fuzzing.generate import run_campaign
from .losses import loss_scores
from .options import ATTACKS, RetrainOptions
from .selection import select

_SEEDS_PER_TEST = 2.5


def new_tests(
    classifier: Classifier,
    rows: LabelledSample,
    settings: RetrainOptions,
    epsilon: float,
    turn: int,
    context: StudyContext,
) -> Step:
    """The chosen tests as `x`, their seeds as `owners`, and `measures` of them."""
    wanted, rng = ceil(settings.share * len(rows)), context.rng(f"tests {turn}")
    places = rng.permutation(len(rows))[: ceil(_SEEDS_PER_TEST * wanted)]
    places = places[is_right(classifier, rows.x[places], rows.y[places])]
    model = Differentiable(classifier, rows.domain)
    key = [classifier, rows, places, epsilon, settings.generator, settings.passes, context.seed]
    pool = context.cache.step(
        "pool", key, lambda: _pool(model, rows, places, settings, epsilon, context)
    )
    x, owners = pool["x"], pool["owners"]
    if not len(x):
        return pool | {"measures": {"faults": 0, "added": 0, "ZOL": None, "FOL": None}}
    tests, seeds = (rows.domain.to_unit(each) for each in (x, rows.x[owners]))
    losses = loss_scores(
        model.logits, tests, seeds, rows.y[owners], epsilon=epsilon, norm=settings.norm
    )
    chosen = select(settings.strategy, losses, wanted, rng)
    means = {"ZOL": float(losses.zol[chosen].mean()), "FOL": float(losses.fol[chosen].mean())}
    measures = {"faults": len(x), "added": len(chosen), **means}
    return {"x": x[chosen], "owners": owners[chosen], "measures": measures}


def _pool(
    model: Differentiable,
    rows: LabelledSample,
    places: Array,
    settings: RetrainOptions,
    epsilon: float,
    context: StudyContext,
) -> Step:
    own, seeds = model.classifier, rows[places]
    if not len(seeds):
        return {"x": seeds.x, "owners": places}
    if settings.generator == ATTACKS:
        methods = (method_of(name, epsilon) for name in BOUNDED)
        x = np.concatenate([attacked(model, m, seeds, context.rng("pool")) for m in methods])
        owners = np.tile(places, len(BOUNDED))
        failing = ~is_right(own, x, rows.y[owners])
        return {"x": x[failing], "owners": owners[failing]}
    ranges = TrainingProfile(**observe(own, [(rows.x, np.zeros(len(rows), bool))]))
    tracker = CoverageTracker(ranges, CoverageOptions(), surprise=False)
    tracker.add(own.read(seeds.x)[0], seeds.y)
    run = run_campaign(
        settings.generator,
        model,
        seeds,
        tracker,
        context.quiet(),
        epsilon=epsilon,
        passes=settings.passes,
    )
    return {"x": run.x, "owners": places[run.owners]}
