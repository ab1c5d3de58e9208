"""Generate failing tests from training rows, and select those to retrain on."""

from dataclasses import replace
from math import ceil

import numpy as np

from ....toolkit.attacks.base import Differentiable
from ..common.attacks import BOUNDED, is_right, run_attack
from ..common.cache import Step
from ..common.context import StudyContext
from ..common.model import StudiedModel
from ..common.result import Measures
from ..common.rows import LabelledSample
from ..coverage.profile import TrainingProfile, observe
from ..fuzzing.generate import generate_faults
from ..options import ATTACKS, RetrainOptions
from .losses import loss_scores
from .selection import select

_SEEDS_PER_TEST = 2.5


def new_tests(
    classifier: StudiedModel,
    rows: LabelledSample,
    options: RetrainOptions,
    epsilon: float,
    round_number: int,
    context: StudyContext,
) -> tuple[LabelledSample, Measures]:
    """The selected tests with their seeds' labels, and measures of them."""
    wanted, rng = ceil(options.share * len(rows)), context.rng(f"tests {round_number}")
    seeds = rows[rng.permutation(len(rows))[: ceil(_SEEDS_PER_TEST * wanted)]]
    seeds = seeds[is_right(classifier, seeds.x, seeds.y)]
    # The keys leave out the options that say when to stop, so that more rounds reuse these.
    # The pool's key also leaves out how tests are selected, so that strategies share it.
    key = [classifier, rows, seeds, epsilon, options.generator, options.passes]

    def generate(model: Differentiable) -> Step:
        if not len(seeds):
            return {"x": seeds.x, "owners": np.zeros(0, int)}
        if options.generator == ATTACKS:
            each = [run_attack(a, model, seeds, epsilon, context.rng("pool")) for a in BOUNDED]
            x, owners = np.concatenate(each), np.tile(np.arange(len(seeds)), len(each))
            failing = ~is_right(classifier, x, seeds.y[owners])
            return {"x": x[failing], "owners": owners[failing]}
        # The generators need the neurons' ranges, but no traces for surprise.
        profile = TrainingProfile(**observe(classifier, [(rows.x, np.zeros(len(rows), bool))]))
        return generate_faults(
            options.generator, classifier, profile, seeds, epsilon, options.passes, context.quiet()
        )

    def choose() -> Step:
        model = classifier.differentiable(rows.domain)
        pool = context.cached("pool", key, lambda: generate(model))
        x, owners = pool["x"], pool["owners"]
        if not len(x):
            return pool | {"measures": {"faults": 0, "added": 0, "ZOL": None, "FOL": None}}
        units = rows.domain.to_unit(x), rows.domain.to_unit(seeds.x[owners])
        losses = loss_scores(model.unrounded, *units, seeds.y[owners], epsilon, options.norm)
        chosen = select(options.strategy, losses, wanted, rng)
        means = {"ZOL": float(losses.zol[chosen].mean()), "FOL": float(losses.fol[chosen].mean())}
        measures = {"faults": len(x), "added": len(chosen), **means}
        return {"x": x[chosen], "owners": owners[chosen], "measures": measures}

    selection = [options.strategy, options.norm, wanted, round_number]
    step = context.cached("tests", [*key, *selection], choose)
    return replace(seeds[step["owners"]], x=step["x"]), step["measures"]
