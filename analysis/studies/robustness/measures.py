"""Every robustness measure of one model, each as a cached step."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from math import isfinite, log10

import numpy as np

from ....detector.batch import Batch
from ....detector.probe.run import feed_one
from ....detector.tensors import Array
from ....toolkit.autodiff.ops import NoGradientsError
from ..common.attacks import BOUNDED, TITLES, attacked, method_of
from ..common.cache import Step
from ..common.classifier import Classifier
from ..common.context import StudyContext
from ..common.gradients import Differentiable
from ..common.result import Measures
from ..common.rows import LabelledSample
from . import clever
from .attack_measures import attack_measures
from .change_rate import change_rates, draw_noise
from .lipschitz import NoBoundError, lipschitz_bound
from .options import RobustnessOptions

_COSTLY_SHARE, _LEAST_COSTLY_ROWS = 0.1, 32


@dataclass(frozen=True)
class Assessment:
    measures: Measures
    attacks: dict[str, Measures]
    nccr: Array
    """For each row."""
    relative: Array
    logits: Array


class Assessor:
    def __init__(
        self, classifier: Classifier, sample: LabelledSample, epsilon: float, context: StudyContext
    ) -> None:
        self._classifier, self._sample, self._epsilon, self._context = (
            classifier,
            sample,
            epsilon,
            context,
        )

    def assess(self, settings: RobustnessOptions) -> Assessment:
        context, stage = self._context, f"Measuring {self._classifier.name}"
        names = [*dict.fromkeys((*BOUNDED, *settings.attacks))]
        context.progress(stage, 0, len(names) + 1)
        steps = {}
        for done, name in enumerate(names, 1):
            steps[name] = self.attack(name)
            context.progress(stage, done, len(names) + 1)
        rates = self._step("nccr", self._change_rates)
        measures: Measures = {
            "accuracy": float(self._right.mean()),
            **{f"ER {TITLES[name]}": steps[name]["withstood"] for name in BOUNDED},
            "NCCR": float(rates["nccr"].mean()),
            "relative NCCR": float(rates["relative"].mean()),
            **self._step("clever", self._clever, settings.clever_rows),
            "log10 Lipschitz": self._lipschitz(),
        }
        context.progress(stage, 1, 1)
        if steps["pgd"]["withstood"] > steps["fgsm"]["withstood"] + 0.02:
            context.warn(
                f"{self._classifier.name} withstands PGD better than FGSM, which is a sign of "
                "masked gradients. Its figures probably flatter it."
            )
        attacks = {TITLES[name]: steps[name]["measures"] for name in settings.attacks}
        return Assessment(measures, attacks, rates["nccr"], rates["relative"], self._logits)

    def attack(self, name: str) -> Step:
        def make() -> Step:
            clean = self._sample[self._right]
            if name not in BOUNDED:
                clean = clean[: max(int(_COSTLY_SHARE * len(self._sample)), _LEAST_COSTLY_ROWS)]
            model, start = self._model, time.perf_counter()
            x = attacked(model, method_of(name, self._epsilon), clean, self._context.rng(name))
            cost = (time.perf_counter() - start) / len(x) if len(x) else None
            pictures = self._classifier.pictures(clean.domain)
            measures = attack_measures(self._classifier.logits, clean, x, pictures)
            withstood = round(len(clean) * (1 - (measures["MR"] or 0))) / len(self._sample)
            return {"measures": measures | {"CC": cost}, "withstood": withstood}

        return self._step(name, make)

    def _step(self, name: str, make: Callable[..., Step], *settings: int) -> Step:
        key = [self._classifier, self._sample, self._epsilon, self._context.seed, settings]
        return self._context.cache.step(name, key, lambda: make(*settings))

    @cached_property
    def _model(self) -> Differentiable:
        return Differentiable(self._classifier, self._sample.domain)

    @cached_property
    def _logits(self) -> Array:
        return self._classifier.logits(self._sample.x)

    @property
    def _right(self) -> Array:
        return np.asarray(self._logits.argmax(axis=1) == self._sample.y)

    def _change_rates(self) -> Step:
        x, domain = self._sample.x, self._sample.domain
        noise = draw_noise(x.shape[1:], domain, self._epsilon, self._context.rng("noise"))
        return dict(
            zip(("nccr", "relative"), change_rates(self._classifier, x, noise), strict=True)
        )

    def _clever(self, count: int) -> Step:
        """A row that the model gets wrong scores 0: it needs no change at all."""
        few, scores = self._sample[:count], {}
        for name, norm in clever.NORMS.items():
            rng = self._context.rng("clever")
            radius = clever.radius_for(norm, self._epsilon, self._sample.x[0].size)
            rows = few.domain.to_unit(few.x[self._right[:count]])
            total = sum(clever.clever(self._model.logits, row, norm, radius, rng) for row in rows)
            scores[f"CLEVER {name}"] = total / len(few) if count else None
        return scores

    def _lipschitz(self) -> float | None:
        own, sample = self._classifier, self._sample
        (row,) = feed_one(Batch(sample.x[:1]), own.model_spec).values()
        try:
            bound = lipschitz_bound(own.model, own.model_spec.logits.name, row)
        except (NoBoundError, NoGradientsError) as error:
            self._context.warn(f"{own.name} has no Lipschitz bound: {error}.")
            return None
        bound *= float(sample.domain.span.max())
        return log10(bound) if bound > 0 and isfinite(bound) else None
