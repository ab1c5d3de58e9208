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
from benchmarks.detection.comparison import test_rows
from benchmarks.detection.trial import Trial
from nccr.detector.batch import Batch
from nccr.detector.calibration import Calibration
from nccr.detector.graph.noisy_copies import Perturbation, take_noise
from nccr.detector.probe.run import Probe, ProbePlan
from nccr.detector.probe.statistics import LayerStatistics
from nccr.detector.scorer import Scorer
from nccr.detector.tensors import Array
from nccr.toolkit.harmless import harmless_changes
from nccr.toolkit.noise import draw_noise
from nccr.toolkit.statistics import auroc
from nccr.training.fitting.heads.base import TrainingExamples
from nccr.training.fitting.scorer import fit_feature_map, fit_scorer

FAMILIES = ("FGSM", "PGD", "JSMA", "C&W", "DeepFool")
NUDGES = ("None (one pass)", "Noise", "Filter", "Filter and noise")

_HARMLESS_ROWS = 2400


class Refit:
    """Everything is probed once, however many scorers are fitted."""

    def __init__(self, trial: Trial, plan: ProbePlan | None = None) -> None:
        self._trial = trial
        self._probe = Probe(plan or trial.eval_set.bundle.probe, ONE_THREAD)

    def measure(self, families: Collection[str], *, head: str | None = None) -> dict[str, Any]:
        """Each attack's AUROC and share caught at 1%, when only `families` are learned from."""
        eval_set, lessons = self._trial.eval_set, self._lessons
        chosen = [
            statistics for name, statistics in lessons.items() if name.startswith((*families,))
        ]
        examples = replace(self._examples, attacked=chosen, rng=np.random.default_rng(0))
        scorer, _ = fit_scorer(examples, self._tuning, eval_set.bundle.scorer.gate)
        if head:
            scorer = replace(scorer, heads=tuple(h for h in scorer.heads if h.name == head))
        calibration, clean, attacked = self._judged
        threshold, negatives = (
            Calibration.of(scorer.score(calibration)[0], 0.01),
            _scores(scorer, clean),
        )
        positives = {name: _scores(scorer, statistics) for name, statistics in attacked.items()}
        return {
            "false_alarms": float((threshold.p_values(negatives) <= 0.01).mean()),
            "auroc": {name: auroc(negatives, scores) for name, scores in positives.items()},
            "caught": {
                name: float((threshold.p_values(scores) <= 0.01).mean())
                for name, scores in positives.items()
            },
        }

    def _read(self, x: Array) -> LayerStatistics:
        return self._probe.read(Batch(x))

    @cached_property
    def _lessons(self) -> dict[str, LayerStatistics]:
        return {name: self._read(x) for name, x in self._trial.fitted.attacked.items() if len(x)}

    @cached_property
    def _examples(self) -> TrainingExamples:
        eval_set, split, x = (
            self._trial.eval_set,
            self._trial.fitted.split,
            self._trial.subject.fitted[0],
        )
        scale, rows = eval_set.bundle.recipe["scale"], x[np.resize(split.training, _HARMLESS_ROWS)]
        changes = harmless_changes(eval_set.domain, scale, np.random.default_rng(0))
        harmless = [self._read(change(rows)) for change in changes.values()]
        clean, classifier = self._read(x[split.training]), eval_set.classifier
        feature_map = fit_feature_map(clean, classifier.model_spec.taps)
        return TrainingExamples(classifier, feature_map, clean, harmless, [], eval_set.rng)

    @cached_property
    def _tuning(self) -> LayerStatistics:
        return self._read(self._trial.subject.fitted[0][self._trial.fitted.split.tuning])

    @cached_property
    def _judged(self) -> tuple[LayerStatistics, LayerStatistics, dict[str, LayerStatistics]]:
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
    def measure(perturbation: str) -> dict[str, Any]:
        return Refit(trial, _plan(trial, perturbation)).measure(FAMILIES)

    return {
        perturbation: trial.store.json(f"nudge {perturbation}", partial(measure, perturbation))
        for perturbation in NUDGES
    }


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


def _scores(scorer: Scorer, statistics: LayerStatistics) -> Array:
    return scorer.score(statistics)[0]


def _plan(trial: Trial, perturbation: str) -> ProbePlan:
    eval_set, plan = trial.eval_set, trial.eval_set.bundle.probe
    if perturbation == "Filter and noise":
        return plan
    if perturbation == "Filter":
        probe = onnx.load_from_string(plan.graph)
        for name, noise in take_noise(probe.graph).items():
            probe.graph.initializer.append(onnx.numpy_helper.from_array(0 * noise, name))
        return replace(plan, graph=probe.SerializeToString())
    scale = eval_set.bundle.recipe["scale"] if perturbation == "Noise" else 0
    noise = draw_noise(
        [scale], eval_set.classifier.sample.x.shape[1:], eval_set.domain, np.random.default_rng(0)
    )
    return eval_set.classifier.probe(Perturbation(noise))
