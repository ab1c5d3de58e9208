"""Fit the heads again on a bundle's own lessons, with something left out."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from benchmarks.baselines import Lesson, published
from benchmarks.baselines.learning import sample_attacked
from benchmarks.detection.bundles import ONE_THREAD
from benchmarks.detection.comparison import test_rows
from benchmarks.detection.trial import SubjectTrial
from nccr.detector.batch import Batch
from nccr.detector.calibration import Calibration
from nccr.detector.graph.noisy_copies import Perturbation
from nccr.detector.probe.run import Probe, ProbePlan
from nccr.detector.probe.statistics import LayerStatistics
from nccr.detector.scorer import Scorer
from nccr.detector.tensors import Array
from nccr.toolkit.harmless import harmless_changes
from nccr.toolkit.statistics import auroc
from nccr.training.fitting.heads.base import TrainingExamples
from nccr.training.fitting.scorer import fit_feature_map, fit_scorer, without_sure_mistakes

FAMILIES = ("FGSM", "PGD", "JSMA", "C&W", "DeepFool")
PASSES = ("None", "The perturbation", "The second opinion", "Both")

_HARMLESS_ROWS = 2400


class Refit:
    """Everything is probed once, however many scorers are fitted."""

    def __init__(self, trial: SubjectTrial, plan: ProbePlan | None = None) -> None:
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
        harmless = [without_sure_mistakes(each, clean) for each in harmless]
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


def lessons_varied(trial: SubjectTrial) -> dict[str, Any]:
    """The whole detector with each family left out, and the attack head with only one."""
    refit, results = Refit(trial), {}
    for family in FAMILIES:
        others = partial(refit.measure, [n for n in trial.fitted.attacked if family not in n])
        alone = partial(refit.measure, [family], head="attack")
        for name, measure in ((f"without {family}", others), (f"only {family}", alone)):
            results[name] = trial.store.json(name, measure)
    return results


def passes_varied(trial: SubjectTrial) -> dict[str, Any]:
    def measure(passes: str) -> dict[str, Any]:
        return Refit(trial, _plan(trial, passes)).measure([""])

    return {each: trial.store.json(f"passes {each}", partial(measure, each)) for each in PASSES}


def published_matrix(trial: SubjectTrial, lesson: Lesson) -> dict[str, Any]:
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


def _plan(trial: SubjectTrial, passes: str) -> ProbePlan:
    """A perturbation of zeros stands for none."""
    classifier, plan = trial.eval_set.classifier, trial.eval_set.bundle.probe
    opinion = plan.opinion if passes in ("The second opinion", "Both") else None
    if passes not in ("The perturbation", "Both"):
        plan = classifier.probe(Perturbation(np.zeros_like(classifier.sample.x[:1])))
    return replace(plan, opinion=opinion)
