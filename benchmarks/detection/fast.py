"""A fast bundle beside the plain one, on the same judged rows and attacks."""

import numpy as np

import nccr
from benchmarks.detection.bundles import fast_path
from benchmarks.detection.trial import SubjectTrial
from benchmarks.tables import Table
from nccr.detector.batch import Batch
from nccr.detector.detector import Detector, bundle_of, probe_of
from nccr.detector.tensors import Array
from nccr.toolkit.harmless import harmless_changes
from nccr.toolkit.statistics import auroc

_CHANGED_ROWS = 1000


def fast_table(trial: SubjectTrial) -> Table:
    plain, x = trial.fitted.detector, trial.subject.judged[0]
    fast = nccr.load(fast_path(trial.subject, trial.store), device="cpu", threads=1)
    scale, rng = bundle_of(plain).recipe["scale"], np.random.default_rng(0)
    changes = harmless_changes(trial.eval_set.domain, scale, rng)
    harmless = {f"Harmless {name}": change(x[:_CHANGED_ROWS]) for name, change in changes.items()}
    attacked = {attack.name: trial.successes(attack) for attack in trial.attacks}
    rows = {"Clean": x} | harmless | attacked
    judged = [{name: _judge(d, each) for name, each in rows.items()} for d in (plain, fast)]
    areas = [{name: auroc(j["Clean"][0], j[name][0]) for name in attacked} for j in judged]

    def line(title: str, names: list[str]) -> list[str]:
        def mean(figures: list[float], form: str) -> str:
            return format(np.mean(figures), form).removeprefix("0" * (form == ".4f"))

        return [
            title,
            mean([judged[1][name][2] for name in names], ".1%"),
            *(mean([j[name][1] for name in names], ".1%") for j in judged),
            *(mean([a[name] for name in names], ".4f") if names[0] in a else "" for a in areas),
        ]

    return [
        ["Rows", "Second pass", "Flagged, plain", "Fast", "AUROC, plain", "Fast"],
        *(line(name, [name]) for name in rows),
        line("Mean of the attacks", list(attacked)),
    ]


def _judge(detector: Detector, x: Array) -> tuple[Array, float, float]:
    """The scores, the share that `check` flags, and the share that gets the second pass."""
    scorer, statistics = bundle_of(detector).scorer, probe_of(detector).read(Batch(x))
    flagged, doubted = detector.check(x).flagged.mean(), scorer.doubts(statistics).mean()
    return scorer.score(statistics)[0], float(flagged), float(doubted)
