"""Correlate the measures across models, retrainings, nested suites and the suites' gains."""

from collections.abc import Sequence

import numpy as np

from ....detector.tensors import Array
from ..common.result import Measures, Record
from .measures import ROWS, ModelMeasures
from .statistics import LEAST_POINTS, METHODS, across, corrected, lead_interval, within

TARGET = "ER PGD"
CHANGE_RATES = {"nccr": "NCCR", "relative_nccr": "relative NCCR"}


def correlations(models: Sequence[ModelMeasures], changes: Sequence[Measures]) -> list[Record]:
    """`changes` has an entry for each retrained model."""
    names = [name for name in models[0].suites[0] if name not in ("LSA", "DSA")]
    suites = np.stack([_matrix(own.suites, names) for own in models])
    # Every suite adds as many rows, so the number of rows is left out of the gains.
    gains = np.diff(suites, axis=1)[..., [name != ROWS for name in names]].round(12)
    scopes = {
        "models": (across, [*models[0].all], _matrix([own.all for own in models], models[0].all)),
        "suites": (within, names, suites),
        "gains": (within, [name for name in names if name != ROWS], gains),
    }
    if len(changes) >= LEAST_POINTS:
        scopes["changes"] = (across, [*changes[0]], _matrix(changes, changes[0]))
    return [
        {"scope": scope, "method": method, **record}
        for scope, (correlate, measures, values) in scopes.items()
        for method in METHODS
        for record in correlate(method, measures, values)
    ]


def predictors(
    models: Sequence[ModelMeasures], found: Sequence[Record], rng: np.random.Generator
) -> list[Record]:
    """How well each measure that needs no attack orders the models by robustness, best first."""
    candidates = [
        name for name in models[0].coverage | models[0].robustness if not name.startswith("ER ")
    ]
    values = _matrix([own.all for own in models], [*candidates, TARGET])
    column = dict(zip([*candidates, TARGET], values.T, strict=True))
    pairs = {
        frozenset((r["first"], r["second"])): r
        for r in found
        if (r["scope"], r["method"]) == ("models", "kendall")
    }
    records = []
    for name in candidates:
        pair = pairs[frozenset((name, TARGET))]
        kept = ("models", "coefficient", "low", "high", "p", "p_corrected", "label")
        record = {"measure": name, **{key: pair[key] for key in kept}}
        for prefix, rate in CHANGE_RATES.items():
            ends = (
                None
                if name == rate
                else lead_interval(column[rate], column[name], column[TARGET], rng)
            )
            record[f"{prefix}_lead_low"], record[f"{prefix}_lead_high"] = ends or (None, None)
        records.append(record)
    return sorted(corrected(records), key=lambda record: -abs(record["coefficient"] or 0))


def differences(after: Measures, before: Measures) -> Measures:
    pairs = {name: (after[name], before[name]) for name in after}
    return {name: None if a is None or b is None else a - b for name, (a, b) in pairs.items()}


def _matrix(points: Sequence[Measures], names: Sequence[str] | Measures) -> Array:
    return np.array([[point[name] for name in names] for point in points], float)
