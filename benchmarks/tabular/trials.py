"""Fit a bundle on one split of one table, and count what it and the baselines flag."""

import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest

import nccr
from benchmarks.tabular.attacks import ONE_FIELD, OwnAttacker
from benchmarks.tabular.subjects import LABEL, TableSubject
from nccr.analysis.evaluation.evaluate import evaluate
from nccr.analysis.evaluation.options import EvaluateOptions
from nccr.analysis.evaluation.report import report_of
from nccr.detector.runtime.options import RuntimeOptions
from nccr.detector.tensors import Array
from nccr.toolkit.statistics import margins

BASELINES = ("Isolation Forest", "Confidence")

_MOST_ATTACKED = 500


def run_trial(frame: pd.DataFrame, seed: int) -> dict[str, Any]:
    """Each figure is a pair: a count, and the rows that it is of."""
    subject = TableSubject(frame, seed)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        subject.export(model := Path(folder, "model.onnx"))
        subject.fitting.to_csv(table := Path(folder, "clean.csv"), index=False)
        detector = nccr.fit(model, table, seed=seed, threads=1)
    clean, labels = detector.check(subject.judging), subject.judging[LABEL].to_numpy()
    answers, target = subject.classes[clean.prediction], detector.report["table"]["common_class"]
    forest = IsolationForest(random_state=seed).fit(subject.encoded(subject.fitting))

    def baseline_scores(rows: pd.DataFrame) -> list[Array]:
        return [-forest.score_samples(subject.encoded(rows)), -margins(subject.logits(rows))]

    # The baselines may flag as many of the judged rows of the attacker's class as nccr did.
    honest = clean.prediction == target
    rate = max(clean.flagged[honest].mean(), detector.fpr)
    limits = [np.quantile(each, 1 - rate) for each in baseline_scores(subject.judging[honest])]
    sources = subject.judging[(answers == labels) & ~honest][:_MOST_ATTACKED]
    said = {attack["name"]: attack["caught"] for attack in detector.report["attacks"]}
    attacks, named = {}, [0, 0]
    for name, attack in OwnAttacker(subject, sources, target, seed).attacks().items():
        result = detector.check(rows := attack())
        won = result.prediction == target
        attacks[name] = {"Succeeded": _pair(won), "nccr": _pair(result.flagged[won])}
        for baseline, scores, limit in zip(BASELINES, baseline_scores(rows), limits, strict=True):
            attacks[name][baseline] = _pair(scores[won] > limit)
        attacks[name]["fit"] = [said[name]["count"], said[name]["rows"]] if name in said else [0, 0]
        if name == ONE_FIELD:
            edited = (rows[subject.numbers] != sources[subject.numbers]).idxmax(axis=1)
            hits = [field in own for field, own in zip(edited, result.columns, strict=True)]
            named = _pair(np.array(hits)[won & result.flagged])
    classes = {
        name: {
            "answer": _pair(clean.flagged[answers == name]),
            "label": _pair(clean.flagged[labels == name]),
            "right": _pair(clean.flagged[(labels == name) & (answers == name)]),
        }
        for name in subject.classes
    }
    found = {"attacks": attacks, "classes": classes, "named": named}
    return found | {"accuracy": _pair(answers == labels)} | _evaluated(detector, subject, seed)


def _evaluated(detector: nccr.Detector, subject: TableSubject, seed: int) -> dict[str, list[int]]:
    """What `nccr evaluate` adds: drift, and an attacker who holds the bundle."""
    options = EvaluateOptions(attacks=["adaptive"], epsilon=[1], seed=seed, budget=2)
    with warnings.catch_warnings(action="ignore"):
        report = report_of(evaluate(detector, subject.judging, options, RuntimeOptions("cpu", 1)))
    found = {each["name"]: each["flagged"]["0.01"] for each in report["corruptions"]}
    pairs = {name: [share["count"], share["rows"]] for name, share in found.items()}
    for each in report["adaptive"]:
        fooled = each["success"]["count"]
        pairs[f"adaptive {each['attacker']}"] = [fooled - each["evaded"]["0.01"]["count"], fooled]
    return pairs


def _pair(hits: Array) -> list[int]:
    return [int(hits.sum()), len(hits)]
