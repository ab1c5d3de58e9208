"""Correlations between measures, with intervals, and p-values corrected for their number."""

from collections.abc import Sequence
from itertools import combinations
from math import atanh, sqrt, tanh

import numpy as np
from scipy import stats

from ....detector.tensors import Array
from ..common.result import Record

METHODS = ("kendall", "spearman", "pearson")
LEAST_POINTS = 5
SIGNIFICANT = 0.05

_TESTS = {"kendall": stats.kendalltau, "spearman": stats.spearmanr, "pearson": stats.pearsonr}
_VARIANCES = {"kendall": (0.437, 4), "spearman": (1.06, 3), "pearson": (1, 3)}
"""Fisher's z has the variance a / (n - b), after Fieller, Hartley and Pearson (1957)."""
_GUILFORD = ((0.2, "slight"), (0.4, "low"), (0.7, "moderate"), (0.9, "high"))
_RESAMPLES = 2000


def across(method: str, names: Sequence[str], values: Array) -> list[Record]:
    """`values` is [models, measures]. A pair uses the models where neither is NaN."""
    records = []
    for i, j in combinations(range(len(names)), 2):
        both = values[:, [i, j]][~np.isnan(values[:, [i, j]]).any(axis=1)]
        if len(both) < LEAST_POINTS or not _varies(both).all():
            records.append(_record(names[i], names[j], len(both)))
            continue
        value, p = map(float, _TESTS[method](*both.T))
        ends = interval(method, value, len(both))
        records.append(_record(names[i], names[j], len(both), value, ends, p))
    return corrected(records)


def within(method: str, names: Sequence[str], values: Array) -> list[Record]:
    """`values` is [models, suites, measures]. Each model gives one coefficient for a pair.

    Nested suites share rows, so the usual test does not hold for them. This takes the mean over
    the models, with a t interval and a sign test.
    """
    each, records = coefficients(method, values), []
    for i, j in combinations(range(len(names)), 2):
        own = each[:, i, j][~np.isnan(each[:, i, j])]
        if len(own) < LEAST_POINTS:
            records.append(_record(names[i], names[j], len(own)))
            continue
        mean, reach = float(own.mean()), float(stats.t.ppf(0.975, len(own) - 1) * stats.sem(own))
        signed = own[np.abs(own) > 1e-9]
        positive = int((signed > 0).sum())
        p = float(stats.binomtest(positive, len(signed)).pvalue) if len(signed) else 1
        ends = max(mean - reach, -1), min(mean + reach, 1)
        records.append(_record(names[i], names[j], len(own), mean, ends, p))
    return corrected(records)


def coefficients(method: str, values: Array) -> Array:
    """From [..., points, measures] to [..., measures, measures]; NaN for a constant measure."""
    if method == "kendall":
        first, second = np.triu_indices(values.shape[-2], 1)
        columns = np.sign(values[..., first, :] - values[..., second, :])
    else:
        columns = stats.rankdata(values, axis=-2) if method == "spearman" else values
        columns = columns - columns.mean(axis=-2, keepdims=True)
    lengths = np.where(_varies(values), np.linalg.norm(columns, axis=-2), np.nan)
    columns = columns / lengths[..., None, :]
    return np.asarray(np.clip(columns.swapaxes(-1, -2) @ columns, -1, 1))


def lead_interval(
    first: Array, second: Array, target: Array, rng: np.random.Generator
) -> list[float] | None:
    """A 95% interval for how much stronger the first's τ with `target` is than the second's.

    It is a paired bootstrap over the models.
    """
    values = np.column_stack([first, second, target])
    values = values[~np.isnan(values).any(axis=1)]
    if len(values) < LEAST_POINTS:
        return None
    draws = rng.integers(len(values), size=(_RESAMPLES, len(values)))
    parts = np.array_split(draws, len(values))
    taus = np.abs(np.concatenate([coefficients("kendall", values[p])[:, :2, 2] for p in parts]))
    differences = (taus[:, 0] - taus[:, 1])[~np.isnan(taus).any(axis=1)]
    return np.quantile(differences, [0.025, 0.975]).tolist() if len(differences) else None


def interval(method: str, value: float, points: int) -> tuple[float, float]:
    """A 95% interval by Fisher's z."""
    scale, lost = _VARIANCES[method]
    # A few points in perfect order prove little, so a rank coefficient is kept short of 1.
    most = 1 - (1e-12 if method == "pearson" else 1 / (points * (points - 1)))
    z, reach = atanh(min(max(value, -most), most)), 1.96 * sqrt(scale / (points - lost))
    return min(tanh(z - reach), value), max(tanh(z + reach), value)


def guilford(value: float) -> str:
    """Guilford's word for the strength of a correlation."""
    return next((word for limit, word in _GUILFORD if round(abs(value), 9) < limit), "very high")


def _varies(values: Array) -> Array:
    return np.asarray(np.ptp(values, axis=-2) > 1e-9 * np.abs(values).max(axis=-2))


def _record(
    first: str,
    second: str,
    count: int,
    value: float | None = None,
    ends: Sequence[float | None] = (None, None),
    p: float | None = None,
) -> Record:
    return {
        "first": first,
        "second": second,
        "models": count,
        "coefficient": value,
        "low": ends[0],
        "high": ends[1],
        "p": p,
        "p_corrected": None,
        "label": None if value is None else guilford(value),
    }


def corrected(records: list[Record]) -> list[Record]:
    """Set `p_corrected` by Benjamini and Yekutieli's rule, which allows for dependent tests."""
    if tested := [record for record in records if record["p"] is not None]:
        adjusted = stats.false_discovery_control([record["p"] for record in tested], method="by")
        for record, p in zip(tested, adjusted.tolist(), strict=True):
            record["p_corrected"] = p
    return records
