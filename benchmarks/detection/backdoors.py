"""Triggered rows, on a bundle that saw none."""

from dataclasses import replace
from typing import Any

from benchmarks.baselines import FOR_TRIGGERS
from benchmarks.detection.bundles import fitted
from benchmarks.detection.comparison import CLEAN_ROWS, compare, lesson_of
from benchmarks.store import Store
from benchmarks.subjects.catalogue import TARGET, Subject
from nccr.analysis.evaluation.evaluation_set import EvaluationSet
from nccr.analysis.evaluation.options import EvaluateOptions
from nccr.analysis.evaluation.outcomes import AttackGallery, AttackOutcome
from nccr.analysis.evaluation.report import attack_report
from nccr.analysis.evaluation.verdicts import Verdicts
from nccr.toolkit.progress import silent

_TRIGGERED_ROWS, _BASELINES_ROWS = 1000, 200


def measure_backdoor(subject: Subject, store: Store, target: int = TARGET) -> dict[str, Any]:
    def make() -> dict[str, Any]:
        assert subject.trigger is not None
        own, (x, y) = fitted(subject, store), subject.judged
        eval_set = EvaluationSet(own.detector, subject.judged, EvaluateOptions(), silent)
        marked = subject.trigger(x[y != target][:_TRIGGERED_ROWS])
        verdicts = Verdicts.of(
            eval_set.reader.probe.read(eval_set.classifier.sample.holding(marked)), eval_set.bundle
        )
        took = verdicts.prediction == target
        outcome = AttackOutcome(
            subject.name, "", len(marked), verdicts[took], AttackGallery(eval_set.domain)
        )
        lesson = replace(lesson_of(subject, own, 0), attacked={})
        few = {"trigger": marked[took][:_BASELINES_ROWS]}
        return attack_report(outcome, eval_set) | {
            "accuracy": eval_set.labels.accuracy(eval_set.rows, eval_set.clean.prediction),
            "false_alarms": float((eval_set.clean.p_value <= own.detector.fpr).mean()),
            "atypical": float((own.detector.check(marked[took]).reason == "atypical").mean()),
            "baselines": compare(FOR_TRIGGERS, own.detector, lesson, x[:CLEAN_ROWS], few, store),
        }

    found: dict[str, Any] = store.json("backdoor", make)
    return found
