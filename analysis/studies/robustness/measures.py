"""Take every robustness measure of one model. Each costly one is a cached step."""

import time
from dataclasses import dataclass
from functools import cache, partial
from math import isfinite, log10

from ....detector.batch import Batch
from ....detector.errors import NoGradientsError
from ....detector.probe.calls import feed_one
from ....detector.tensors import Array
from ..common.attacks import BOUNDED, TITLES, run_attack
from ..common.cache import Step
from ..common.context import StudyContext
from ..common.model import StudiedModel
from ..common.result import Measures
from ..common.rows import LabelledSample
from ..options import RobustnessOptions
from .attack_measures import attack_measures
from .change_rate import change_rates, draw_noise
from .clever import NORMS, ball_radius, clever
from .lipschitz import NoBoundError, lipschitz_bound

_COSTLY_SHARE, _LEAST_COSTLY_ROWS = 0.1, 32
"""The attacks that search for a smallest change get this share of the rows, or this many."""


@dataclass(frozen=True)
class Robustness:
    """One model's robustness on a sample. The arrays have an entry for each row."""

    measures: Measures
    attacks: dict[str, Measures]
    nccr: Array
    relative_nccr: Array
    logits: Array


def measure_robustness(
    classifier: StudiedModel,
    sample: LabelledSample,
    epsilon: float,
    options: RobustnessOptions,
    context: StudyContext,
) -> Robustness:
    logits = classifier.logits(sample.x)
    right = logits.argmax(axis=1) == sample.y
    # The torch model is built only if a step is missing from the cache.
    differentiable = cache(partial(classifier.differentiable, sample.domain))

    def attack(name: str) -> Step:
        clean = sample[right]
        if name not in BOUNDED:
            clean = clean[: max(int(_COSTLY_SHARE * len(sample)), _LEAST_COSTLY_ROWS)]
        model, start = differentiable(), time.perf_counter()
        x = run_attack(name, model, clean, epsilon, context.rng(name))
        seconds = (time.perf_counter() - start) / len(x) if len(x) else None
        measures = attack_measures(classifier.logits, clean, x, classifier.pictures(clean.domain))
        withstood = round(len(clean) * (1 - (measures["MR"] or 0))) / len(sample)
        return {"measures": measures | {"CC": seconds}, "withstood": withstood}

    def nccr() -> Step:
        noise = draw_noise(sample.x.shape[1:], sample.domain, epsilon, context.rng("noise"))
        absolute, relative = change_rates(classifier, sample.x, noise)
        return {"nccr": absolute, "relative": relative}

    def mean_clever() -> Step:
        """A row that the model gets wrong scores 0, since it needs no change at all."""
        few, scores = sample[: options.clever_rows], {}
        rows = few.domain.to_unit(few.x[right[: len(few)]])
        for name, norm in NORMS.items():
            rng, radius = context.rng("clever"), ball_radius(norm, epsilon, sample.x[0].size)
            total = sum(clever(differentiable().unrounded, row, norm, radius, rng) for row in rows)
            scores[f"CLEVER {name}"] = total / len(few) if len(few) else None
        return scores

    names = [*dict.fromkeys((*BOUNDED, *options.attacks))]
    key, steps = [classifier, sample, epsilon], {}
    progress = partial(context.progress, f"Measuring {classifier.name}")
    progress(0, len(names) + 1)
    for name in names:
        steps[name] = context.cached(name, key, partial(attack, name))
        progress(len(steps), len(names) + 1)
    rates = context.cached("nccr", key, nccr)
    measures: Measures = {
        "accuracy": float(right.mean()),
        **{f"ER {TITLES[name]}": steps[name]["withstood"] for name in BOUNDED},
        "NCCR": float(rates["nccr"].mean()),
        "relative NCCR": float(rates["relative"].mean()),
        **context.cached("clever", [*key, options.clever_rows], mean_clever),
        "log10 Lipschitz": _log_lipschitz(classifier, sample, context),
    }
    progress(1, 1)
    if steps["pgd"]["withstood"] > steps["fgsm"]["withstood"] + 0.02:
        context.warn(
            f"{classifier.name} withstands PGD better than FGSM, which is a sign of "
            "masked gradients. Its figures probably flatter it."
        )
    attacks = {TITLES[name]: steps[name]["measures"] for name in options.attacks}
    return Robustness(measures, attacks, rates["nccr"], rates["relative"], logits)


def _log_lipschitz(
    classifier: StudiedModel, sample: LabelledSample, context: StudyContext
) -> float | None:
    (row,) = feed_one(Batch(sample.x[:1]), classifier.model_spec).values()
    try:
        bound = lipschitz_bound(classifier.model, classifier.model_spec.logits.name, row)
    except (NoBoundError, NoGradientsError) as error:
        context.warn(f"{classifier.name} has no Lipschitz bound: {error}.")
        return None
    bound *= float(sample.domain.span.max())  # The bound is reported from unit space.
    return log10(bound) if bound > 0 and isfinite(bound) else None
