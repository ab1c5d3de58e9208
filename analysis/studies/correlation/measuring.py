"""Take every measure of one member of the family."""

from dataclasses import dataclass

import numpy as np

from ....detector.errors import InputError
from ....detector.tensors import Array
from ....toolkit.data.readers.formats import Data
from ..common.cache import Step
from ..common.classifier import Classifier
from ..common.lab import Lab
from ..common.outcome import Measures
from ..common.rows import Rows
from ..coverage.reference import Reference, reference_for
from ..coverage.tally import Tally
from ..robustness.assessment import Assessor
from .plan import Plan

ROWS = "rows"


@dataclass(frozen=True)
class Measured:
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
    classifier: Classifier, train: Data, test: Data, plan: Plan, epsilon: float, lab: Lab
) -> Measured:
    rows = classifier.rows_of(test, "held out")
    sample = classifier.sample(rows, plan.measuring.rows)
    found = Assessor(classifier, sample, epsilon, lab).assess(plan.measuring)
    attacks = {
        f"{attack} {name}": value
        for attack, measures in found.attacks.items()
        for name, value in measures.items()
        if name != "CC"  # A time would make each run's correlations differ.
    }
    reference = reference_for(classifier, classifier.rows_of(train, "training"), lab.quiet())
    key = [classifier, reference, rows, plan.criteria, plan.suites, lab.seed]
    suites = lab.cache.step("suites", key, lambda: _suites(classifier, reference, rows, plan, lab))
    return Measured(suites["each"], found.measures, attacks, found.logits, sample.y)


def _suites(classifier: Classifier, reference: Reference, rows: Rows, plan: Plan, lab: Lab) -> Step:
    tally, each = Tally(reference, plan.criteria), []
    for block in np.array_split(lab.rng("suites").permutation(len(rows.data)), plan.suites):
        for _, x in rows.stream(np.sort(block)):
            neurons, logits = classifier.read(x)
            tally.add(neurons, logits.argmax(axis=1))
        each.append({ROWS: tally.rows, **tally.measures()})
    return {"each": each}


def require_usable(rows: Rows, plan: Plan) -> None:
    if not rows.labelled:
        raise InputError("the test data needs labels, or a model with one answer would look robust")
    if len(rows.data) < plan.suites:
        raise InputError(f"{plan.suites} suites need as many test rows, not {len(rows.data)}")
