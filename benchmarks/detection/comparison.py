"""Score nccr and its baselines on the same rows."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from benchmarks.baselines import Baseline, Lesson
from benchmarks.detection.bundles import Fitted
from benchmarks.detection.trial import SubjectTrial
from benchmarks.store import Store
from benchmarks.subjects.catalogue import Subject
from nccr.detector.batch import Batch
from nccr.detector.detector import Detector, bundle_of, probe_of
from nccr.detector.tensors import Array
from nccr.toolkit.statistics import auroc

Baselines = Mapping[str, Callable[[Lesson], Baseline]]

CLEAN_ROWS, ATTACKED_ROWS = 1000, 100


class Ours:
    passes = 3.0

    def __init__(self, detector: Detector) -> None:
        self._detector = detector

    def score(self, x: Array) -> Array:
        statistics = probe_of(self._detector).read(Batch(x))
        return bundle_of(self._detector).scorer.score(statistics)[0]


def lesson_of(subject: Subject, fitted: Fitted, noise: float) -> Lesson:
    """The rows and the attacks that nccr's own heads learned from."""
    x, y = (part[fitted.split.training] for part in subject.fitted)
    return Lesson(subject.model, x, y, fitted.attacked, noise)


def test_rows(trial: SubjectTrial) -> tuple[Array, dict[str, Array]]:
    """The first clean rows, and the first successes of each attack. The baselines are costly."""
    attacked = {attack.name: trial.successes(attack)[:ATTACKED_ROWS] for attack in trial.attacks}
    return trial.subject.judged[0][:CLEAN_ROWS], attacked


def compare(
    baselines: Baselines,
    detector: Detector,
    lesson: Lesson,
    clean: Array,
    attacked: Mapping[str, Array],
    store: Store,
) -> dict[str, Any]:
    """For nccr and each baseline, its `passes` and its `auroc` on each attack."""

    def measure(make: Callable[[Lesson], Baseline]) -> dict[str, Any]:
        baseline = make(lesson)
        negatives = baseline.score(clean)
        passes = baseline.passes  # On clean rows, as most traffic is.
        areas = {name: auroc(negatives, baseline.score(x)) for name, x in attacked.items()}
        return {"passes": passes, "auroc": areas}

    everyone: Baselines = {"nccr": lambda _: Ours(detector), **baselines}
    return {
        name: store.json(f"baseline {name}", partial(measure, m)) for name, m in everyone.items()
    }
