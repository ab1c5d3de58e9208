"""Take every measure of one member of the family."""

from dataclasses import dataclass

import numpy as np

from ....detector.errors import InputError
from ....detector.tensors import Array
from ....toolkit.data.readers.formats import Data
from ..common.cache import Step
from ..common.classifier import Classifier
from ..common.context import StudyContext
from ..common.result import Measures
from ..common.rows import LabelledDataset
from ..coverage.profile import TrainingProfile, training_profile
from ..coverage.tracker import CoverageTracker
from ..robustness.measures import Assessor
from .plan import Plan

ROWS = "rows"


@dataclass(frozen=True)
class ModelMeasures:
    suites: list[Measures]
    """Coverage of each nested suite, with its `ROWS`. The last is all the test data."""
    robustness: Measures
    attacks: Measures
    logits: Array
    y: Array

    @property
    def coverage(self) -> Measures:
        return {name: value for name, value in self.suites[-1].items() if name != ROWS}

    @property
    def all(self) -> Measures:
        return self.coverage | self.robustness | self.attacks


def measure(
    classifier: Classifier,
    train: Data,
    test: Data,
    plan: Plan,
    epsilon: float,
    context: StudyContext,
) -> ModelMeasures:
    rows = classifier.rows_of(test, "held out")
    sample = classifier.sample(rows, plan.measuring.rows)
    found = Assessor(classifier, sample, epsilon, context).assess(plan.measuring)
    attacks = {
        f"{attack} {name}": value
        for attack, measures in found.attacks.items()
        for name, value in measures.items()
        if name != "CC"  # A time would make each run's correlations differ.
    }
    reference = training_profile(classifier, classifier.rows_of(train, "training"), context.quiet())
    key = [classifier, reference, rows, plan.criteria, plan.suites, context.seed]
    suites = context.cache.step(
        "suites", key, lambda: _suites(classifier, reference, rows, plan, context)
    )
    return ModelMeasures(suites["each"], found.measures, attacks, found.logits, sample.y)


def _suites(
    classifier: Classifier,
    reference: TrainingProfile,
    rows: LabelledDataset,
    plan: Plan,
    context: StudyContext,
) -> Step:
    tracker, each = CoverageTracker(reference, plan.criteria), []
    for block in np.array_split(context.rng("suites").permutation(len(rows.data)), plan.suites):
        for _, x in rows.stream(np.sort(block)):
            neurons, logits = classifier.read(x)
            tracker.add(neurons, logits.argmax(axis=1))
        each.append({ROWS: tracker.rows, **tracker.measures()})
    return {"each": each}


def require_usable(rows: LabelledDataset, plan: Plan) -> None:
    if not rows.labelled:
        raise InputError("the test data needs labels, or a model with one answer would look robust")
    if len(rows.data) < plan.suites:
        raise InputError(f"{plan.suites} suites need as many test rows, not {len(rows.data)}")
