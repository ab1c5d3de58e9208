"""Take every measure of one model of the family."""

from dataclasses import dataclass

import numpy as np

from ....detector.tensors import Array
from ....toolkit.data.readers.formats import Data
from ..common.cache import Step
from ..common.context import StudyContext
from ..common.model import StudiedModel
from ..common.result import Measures
from ..coverage.profile import training_profile
from ..coverage.tracker import CoverageTracker
from ..robustness.measures import measure_robustness
from .plan import Plan

ROWS = "rows"


@dataclass(frozen=True)
class ModelMeasures:
    """One model's coverage and robustness, with its logits on the rows whose labels are `y`."""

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
    classifier: StudiedModel,
    train: Data,
    test: Data,
    plan: Plan,
    epsilon: float,
    context: StudyContext,
) -> ModelMeasures:
    rows = classifier.rows_of(test, "held out")
    sample = classifier.draw(rows, plan.measuring.rows)
    found = measure_robustness(classifier, sample, epsilon, plan.measuring, context)
    attacks = {
        f"{attack} {name}": value
        for attack, measures in found.attacks.items()
        for name, value in measures.items()
        if name != "CC"  # A time would make each run's correlations differ.
    }
    profile = training_profile(classifier, classifier.rows_of(train, "training"), context.quiet())

    def cover_suites() -> Step:
        tracker, each = CoverageTracker(profile, plan.criteria), []
        for block in np.array_split(context.rng("suites").permutation(len(rows.data)), plan.suites):
            for _, x in rows.stream(np.sort(block)):
                neurons, logits = classifier.neurons(x)
                tracker.add(neurons, logits.argmax(axis=1))
            each.append({ROWS: tracker.rows, **tracker.measures()})
        return {"each": each}

    key = [classifier, profile, rows, plan.criteria, plan.suites]
    suites = context.cached("suites", key, cover_suites)
    return ModelMeasures(suites["each"], found.measures, attacks, found.logits, sample.y)
