"""Generate failing tests from training rows, and select some: one round of RobOT."""

from math import ceil

import numpy as np

from ....detector.tensors import Array
from ..common.cache import Step
from ..common.classifier import Classifier
from ..common.gradients import Differentiable
from ..common.lab import Lab
from ..common.rows import Sample
from ..coverage.options import CoverageOptions
from ..coverage.reference import Reference, observe
from ..coverage.tally import Tally
from ..fuzzing.campaign import run_campaign
from ..robustness.attacks import BOUNDED, attacked, is_right, method_of
from .losses import worth_of
from .options import ATTACKS, RetrainOptions
from .selection import select

_SEEDS_PER_TEST = 2.5


def new_tests(
    classifier: Classifier,
    rows: Sample,
    settings: RetrainOptions,
    epsilon: float,
    turn: int,
    lab: Lab,
) -> Step:
    """The chosen tests as `x`, their seeds as `owners`, and `measures` of them."""
    wanted, rng = ceil(settings.share * len(rows)), lab.rng(f"tests {turn}")
    places = rng.permutation(len(rows))[: ceil(_SEEDS_PER_TEST * wanted)]
    places = places[is_right(classifier, rows.x[places], rows.y[places])]
    model = Differentiable(classifier, rows.domain)
    key = [classifier, rows, places, epsilon, settings.generator, settings.passes, lab.seed]
    pool = lab.cache.step("pool", key, lambda: _pool(model, rows, places, settings, epsilon, lab))
    x, owners = pool["x"], pool["owners"]
    if not len(x):
        return pool | {"measures": {"faults": 0, "added": 0, "ZOL": None, "FOL": None}}
    tests, seeds = (rows.domain.to_unit(each) for each in (x, rows.x[owners]))
    worth = worth_of(
        model.logits, tests, seeds, rows.y[owners], epsilon=epsilon, norm=settings.norm
    )
    chosen = select(settings.strategy, worth, wanted, rng)
    losses = {"ZOL": float(worth.zol[chosen].mean()), "FOL": float(worth.fol[chosen].mean())}
    measures = {"faults": len(x), "added": len(chosen), **losses}
    return {"x": x[chosen], "owners": owners[chosen], "measures": measures}


def _pool(
    model: Differentiable,
    rows: Sample,
    places: Array,
    settings: RetrainOptions,
    epsilon: float,
    lab: Lab,
) -> Step:
    own, seeds = model.classifier, rows[places]
    if not len(seeds):
        return {"x": seeds.x, "owners": places}
    if settings.generator == ATTACKS:
        methods = (method_of(name, epsilon) for name in BOUNDED)
        x = np.concatenate([attacked(model, m, seeds, lab.rng("pool")) for m in methods])
        owners = np.tile(places, len(BOUNDED))
        failing = ~is_right(own, x, rows.y[owners])
        return {"x": x[failing], "owners": owners[failing]}
    ranges = Reference(**observe(own, [(rows.x, np.zeros(len(rows), bool))]))
    tally = Tally(ranges, CoverageOptions(), surprise=False)
    tally.add(own.read(seeds.x)[0], seeds.y)
    run = run_campaign(
        settings.generator,
        model,
        seeds,
        tally,
        lab.quiet(),
        epsilon=epsilon,
        passes=settings.passes,
    )
    return {"x": run.x, "owners": places[run.owners]}
