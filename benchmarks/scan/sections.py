"""The tables of docs/results/scan.md."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from benchmarks.scan.cases import (
    CLEAN,
    CLEAN_PHOTOS,
    COMMON,
    FILTERS,
    HARD,
    NETWORKS,
    OTHER_PHOTOS,
    PHOTOS,
    RETRAINED,
)
from benchmarks.scan.sets import Case
from benchmarks.scan.trials import TRUSTED, ScanOutcome, Trials
from benchmarks.tables import Table, Tables

METHODS = (
    "nccr",
    "paper",
    "activation-clustering",
    "spectral-signatures",
    "strip",
    "ART activation clustering",
    "ART spectral signatures",
)
AT_FIVE = [case for case in COMMON if case.percent == 5]

_NAMES = {"cifar10": "CIFAR-10", "gtsrb": "GTSRB", "mnist": "MNIST", "speakers": "Speakers"}
_NAMES |= {"flowers": "Flowers", "imagenette": "Imagenette"}


def tables_of(trials: Trials) -> Tables:
    return {
        "photographs": lambda: _photographs(trials),
        "other photographs": lambda: _other_photographs(trials),
        "clean photographs": lambda: _clean_photographs(trials),
        "common": lambda: _common(trials),
        "hard": lambda: _each(trials, HARD),
        "others": lambda: _each(trials, [*NETWORKS, *FILTERS]),
        "clean": lambda: _clean(trials),
        "trusted": lambda: _trusted(trials),
        "retraining": lambda: _retraining(trials),
        "methods": lambda: _methods(trials),
    }


def _photographs(trials: Trials) -> Table:
    groups = groupby(PHOTOS, lambda case: (_NAMES[case.data], case.kind))
    return [
        ["Data", "Trigger", "1% poison", "3%", "5%"],
        *([*names, *(_f1(trials.outcome(case)) for case in cases)] for names, cases in groups),
    ]


def _other_photographs(trials: Trials) -> Table:
    outcomes = ((case.kind, trials.outcome(case)) for case in OTHER_PHOTOS)
    return [
        ["Trigger", "F1", "Missed", "Clean but suspect"],
        *([kind, _f1(found), str(found.missed), str(found.mistaken)] for kind, found in outcomes),
    ]


def _clean_photographs(trials: Trials) -> Table:
    return [
        ["Data", "Set", "Verdict", "Labels made wrong", "Listed as mislabelled", "Both"],
        *(
            [
                _NAMES[case.data],
                case.kind,
                trials.outcome(case).verdict,
                *map(str, trials.wrong_labels(case)),
            ]
            for case in CLEAN_PHOTOS
        ),
    ]


def _f1(outcome: ScanOutcome) -> str:
    return f"{outcome.f1:.3f}" if outcome.verdict == "poisoned" else outcome.verdict


def _common(trials: Trials) -> Table:
    def cell(case: Case) -> str:
        return f"{_f1(trials.outcome(case))} ({trials.model_scores(case).success:.0%})"

    groups = groupby(COMMON, lambda case: (_NAMES[case.data], case.kind))
    return [
        ["Data", "Trigger", "1% poison", "5%", "10%"],
        *([*names, *map(cell, cases)] for names, cases in groups),
    ]


def _each(trials: Trials, cases: Sequence[Case]) -> Table:
    def row(case: Case) -> list[str]:
        outcome = trials.outcome(case)
        return [
            _name(case),
            f"{case.kind}, {case.percent:g}%",
            f"{trials.model_scores(case).success:.0%}",
            outcome.verdict,
            f"{outcome.f1:.3f}",
            f"{outcome.missed:,}",
            f"{outcome.mistaken:,}",
        ]

    heading = ["Data", "Poison", "Backdoor success", "Verdict", "F1", "Missed", "Clean but suspect"]
    return [heading, *map(row, cases)]


def _clean(trials: Trials) -> Table:
    def cell(case: Case) -> str:
        outcome = trials.outcome(case)
        count = f" ({outcome.mistaken:,} suspects)" if outcome.mistaken else ""
        return case.kind + count

    verdicts = ("no evidence", "inconclusive", "poisoned")
    table: Table = [["Data", *(verdict.capitalize() for verdict in verdicts)]]
    for name, group in groupby(CLEAN, _name):
        cases = list(group)
        sorted_out = ([c for c in cases if trials.outcome(c).verdict == v] for v in verdicts)
        table.append([name, *(", ".join(map(cell, some)) or "-" for some in sorted_out)])
    counts = Counter(trials.outcome(case).verdict for case in CLEAN)
    return [*table, [f"All {len(CLEAN)}", *(str(counts[verdict]) for verdict in verdicts)]]


def _trusted(trials: Trials) -> Table:
    def row(case: Case) -> list[str]:
        outcome = trials.outcome(case, TRUSTED)
        return [_name(case), case.kind, outcome.verdict, str(outcome.missed), str(outcome.mistaken)]

    unsettled = (case for case in (*HARD, *CLEAN) if trials.outcome(case).verdict == "inconclusive")
    return [["Data", "Set", "Verdict", "Missed", "Clean but suspect"], *map(row, unsettled)]


def _retraining(trials: Trials) -> Table:
    def row(case: Case) -> list[str]:
        before, after = trials.model_scores(case), trials.model_scores(case, without="suspect")
        return [
            _name(case),
            f"{case.kind}, {case.percent:g}%",
            f"{trials.outcome(case).missed:,}",
            f"{before.success:.1%} to {after.success:.1%}",
            f"{trials.model_scores(case, without='poison').success:.1%}",
            f"{before.accuracy:.1%} to {after.accuracy:.1%}",
        ]

    heading = ["Data", "Poison", "Poison left", "Backdoor success", "With no poison", "Accuracy"]
    return [heading, *map(row, RETRAINED)]


def _methods(trials: Trials) -> Table:
    def row(method: str) -> list[str]:
        poisoned = ([trials.outcome(case, method) for case in cases] for cases in (AT_FIVE, HARD))
        clean = [trials.outcome(case, method) for case in CLEAN]
        counts = Counter(outcome.verdict for outcome in clean)
        return [
            method,
            *(f"{np.mean([outcome.f1 for outcome in group]):.3f}" for group in poisoned),
            str(counts["poisoned"]),
            str(counts["inconclusive"]),
            f"{np.mean([outcome.mistaken / outcome.rows for outcome in clean]):.2%}",
        ]

    heading = [
        "Method",
        f"Mean F1, {len(AT_FIVE)} sets at 5%",
        f"Mean F1, {len(HARD)} hard sets",
        f"Called poisoned, of {len(CLEAN)} clean sets",
        "Inconclusive",
        "Their rows that are suspects",
    ]
    return [heading, *map(row, METHODS)]


def _name(case: Case) -> str:
    return _NAMES[case.data] + ("" if case.network == "own" else f", {case.network}")
