"""Fit the heads again on a bundle's own lessons, with something left out."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import onnx

from benchmarks.baselines import Lesson, published
from benchmarks.baselines.learning import sample_attacked
from benchmarks.detection.bundles import ONE_THREAD
from benchmarks.detection.rivals import test_rows
from benchmarks.detection.trial import Trial
from nccr.detector.batch import Batch
from nccr.detector.calibration import Calibration
from nccr.detector.graph.noisy_copies import Nudge, take_noise
from nccr.detector.probe.build import build_probe
from nccr.detector.probe.readings import Readings
from nccr.detector.probe.run import Probe, ProbePlan
from nccr.detector.scorer import Scorer
from nccr.detector.tensors import Array
from nccr.training.data.benign import harmless_changes
from nccr.training.fitting.heads import Evidence, fit_scorer
from nccr.training.fitting.noise import draw_noise
from nccr.training.statistics import auroc

FAMILIES = ("FGSM", "PGD", "JSMA", "C&W", "DeepFool")
NUDGES = ("None (one pass)", "Noise", "Filter", "Filter and noise")

_HARMLESS_ROWS = 2400


class Refit:
    """Everything is probed once, however many scorers are fitted."""

    def __init__(self, trial: Trial, plan: ProbePlan | None = None) -> None:
        self._trial = trial
        self._probe = Probe(plan or trial.bench.bundle.probe, ONE_THREAD)

    def measure(self, families: Collection[str], *, head: str | None = None) -> dict[str, Any]:
        """Each attack's AUROC and share caught at 1%, when only `families` are learned from."""
        bench, lessons = self._trial.bench, self._lessons
        chosen = [readings for name, readings in lessons.items() if name.startswith((*families,))]
        evidence, bundle = replace(self._evidence, attacked=chosen), bench.bundle
        scorer, _ = fit_scorer(
            evidence,
            bench.model,
            bundle.probe.anatomy,
            bundle.scorer.gate,
            np.random.default_rng(0),
        )
        if head:
            scorer = replace(scorer, heads=tuple(h for h in scorer.heads if h.name == head))
        calibration, clean, attacked = self._judged
        threshold, negatives = (
            Calibration.of(scorer.score(calibration)[0], 0.01),
            _scores(scorer, clean),
        )
        positives = {name: _scores(scorer, readings) for name, readings in attacked.items()}
        return {
            "false_alarms": float((threshold.p_values(negatives.tolist()) <= 0.01).mean()),
            "auroc": {name: auroc(negatives, scores) for name, scores in positives.items()},
            "caught": {
                name: float((threshold.p_values(scores.tolist()) <= 0.01).mean())
                for name, scores in positives.items()
            },
        }

    def _read(self, x: Array) -> Readings:
        return self._probe.read(Batch(x))

    @cached_property
    def _lessons(self) -> dict[str, Readings]:
        return {name: self._read(x) for name, x in self._trial.fitted.attacked.items() if len(x)}

    @cached_property
    def _evidence(self) -> Evidence:
        bench, split, x = self._trial.bench, self._trial.fitted.split, self._trial.subject.fitted[0]
        scale, rows = bench.bundle.recipe["scale"], x[np.resize(split.training, _HARMLESS_ROWS)]
        changes = harmless_changes(bench.domain, scale, np.random.default_rng(0))
        harmless = [self._read(change(rows)) for change in changes.values()]
        return Evidence(self._read(x[split.training]), self._read(x[split.tuning]), harmless, [])

    @cached_property
    def _judged(self) -> tuple[Readings, Readings, dict[str, Readings]]:
        clean, attacked = test_rows(self._trial)
        calibration = self._trial.subject.fitted[0][self._trial.fitted.split.calibration]
        return (
            self._read(calibration),
            self._read(clean),
            {name: self._read(x) for name, x in attacked.items()},
        )


def lessons_varied(trial: Trial) -> dict[str, Any]:
    """The whole detector with each family left out, and the attack head with only one."""
    refit, results = Refit(trial), {}
    for family in FAMILIES:
        others = partial(refit.measure, [other for other in FAMILIES if other != family])
        alone = partial(refit.measure, [family], head="attack")
        for name, measure in ((f"without {family}", others), (f"only {family}", alone)):
            results[name] = trial.store.json(name, measure)
    return results


def nudges_varied(trial: Trial) -> dict[str, Any]:
    def measure(nudge: str) -> dict[str, Any]:
        return Refit(trial, _plan(trial, nudge)).measure(FAMILIES)

    return {nudge: trial.store.json(f"nudge {nudge}", partial(measure, nudge)) for nudge in NUDGES}


def published_matrix(trial: Trial, lesson: Lesson) -> dict[str, Any]:
    """The paper's detector, trained on each family alone."""

    def make() -> dict[str, Any]:
        features, (clean, attacked) = published.feature_function(lesson), test_rows(trial)
        learned, negatives = features(lesson.clean), features(clean)
        positives = {name: features(x) for name, x in attacked.items()}
        results = {}
        for family in FAMILIES:
            own = {name: x for name, x in lesson.attacked.items() if name.startswith(family)}
            head = published.train_head(learned, features(sample_attacked(own)))
            areas = {name: auroc(head(negatives), head(rows)) for name, rows in positives.items()}
            results[f"only {family}"] = {"auroc": areas}
        return results

    matrix: dict[str, Any] = trial.store.json("published matrix", make)
    return matrix


def _scores(scorer: Scorer, readings: Readings) -> Array:
    return np.array(scorer.score(readings)[0])


def _plan(trial: Trial, nudge: str) -> ProbePlan:
    bench, plan = trial.bench, trial.bench.bundle.probe
    if nudge == "Filter and noise":
        return plan
    if nudge == "Filter":
        probe = onnx.load_from_string(plan.graph)
        for name, noise in take_noise(probe.graph).items():
            probe.graph.initializer.append(onnx.numpy_helper.from_array(0 * noise, name))
        return replace(plan, graph=probe.SerializeToString())
    scale = bench.bundle.recipe["scale"] if nudge == "Noise" else 0
    noise = draw_noise([scale], bench.sample.x.shape[1:], bench.domain, np.random.default_rng(0))
    return build_probe(bench.model, plan.anatomy, Nudge(noise), bench.sample, ONE_THREAD)
