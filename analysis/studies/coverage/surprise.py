"""Surprise adequacy (Kim, Feldt and Yoo, 2019). A trace is one row's neurons in one layer."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ....detector.tensors import Array

MOST_NEURONS = 300
"""The density is estimated on at most this many neurons, those that vary most."""

_DEAD = 1e-6
"""A neuron is left out if its variance is below this share of the largest."""
_FLATTEST = 1e-9
"""The variance along any axis is raised to this share of the largest."""
_ROWS_PER_NEURON = 2
"""A class needs this many rows for each neuron to get a covariance of its own."""
_PAIRS_AT_ONCE = 2**21


@dataclass(frozen=True)
class _Covariance:
    """The covariance of the neurons that vary in some traces, as the matrix that whitens them."""

    neurons: Array
    whitening: Array
    log_deviations: float

    @staticmethod
    def of(centred: Array, degrees: int) -> "_Covariance":
        variances = np.square(centred).sum(axis=0)
        widest = np.argsort(-variances, kind="stable")[:MOST_NEURONS]
        neurons = widest[variances[widest] > _DEAD * variances.max()]
        live = centred[:, neurons]
        sizes, axes = np.linalg.eigh(live.T @ live / max(degrees, 1))
        sizes = np.maximum(sizes, _FLATTEST * sizes.max(initial=0))
        return _Covariance(neurons, axes / np.sqrt(sizes), float(np.log(sizes).sum() / 2))


class _Density:
    """A Gaussian kernel density estimate with Scott's bandwidth.

    SciPy's `gaussian_kde` takes no pooled covariance, and fails where two neurons move together.
    """

    def __init__(self, traces: Array, covariance: _Covariance) -> None:
        count, width = len(traces), len(covariance.neurons)
        self._covariance, self._centre = covariance, traces.mean(axis=0)
        self._factor = count ** (-1 / (width + 4))
        self._points = self._whitened(traces)
        self._half_norms = np.square(self._points).sum(axis=1) / 2
        self.floor = covariance.log_deviations + width * np.log(np.sqrt(2 * np.pi) * self._factor)

    def surprise(self, traces: Array) -> Array:
        """Minus the log density. It stays in logarithms, as a far row's density would underflow."""
        parts = []
        for z in _chunks(self._whitened(traces), len(self._points)):
            exponents = z @ self._points.T - self._half_norms
            peak = exponents.max(axis=1)
            exponents -= peak[:, None]
            mean = np.exp(np.maximum(exponents, -60), dtype=np.float32).mean(axis=1)
            parts.append(self.floor + np.square(z).sum(axis=1) / 2 - peak - np.log(mean))
        return np.concatenate(parts)

    def _whitened(self, traces: Array) -> Array:
        live = (traces - self._centre)[:, self._covariance.neurons]
        whitened: Array = live @ self._covariance.whitening / self._factor
        return whitened


class LikelihoodSurprise:
    """LSA: minus the log density of a trace, among the training traces of its predicted class.

    A class with too few rows for a covariance takes the one pooled within all classes. A class
    with none is compared with all rows.
    """

    def __init__(self, traces: Array, classes: Array) -> None:
        traces = traces.astype(np.float64)
        groups = {int(label): traces[classes == label] for label in np.unique(classes)}
        centred = {label: rows - rows.mean(axis=0) for label, rows in groups.items()}
        whole = _Covariance.of(traces - traces.mean(axis=0), len(traces) - 1)
        pooled = _Covariance.of(np.concatenate([*centred.values()]), len(traces) - len(groups))
        pooled = pooled if len(pooled.neurons) else whole
        self._all, self._densities = _Density(traces, whole), {}
        self.pooled_classes: list[int] = []
        for label, rows in groups.items():
            enough = len(rows) >= _ROWS_PER_NEURON * len(pooled.neurons)
            covariance = _Covariance.of(centred[label], len(rows) - 1) if enough else None
            if covariance is None or not len(covariance.neurons):
                covariance = pooled
                self.pooled_classes.append(label)
            self._densities[label] = _Density(rows, covariance)
        self.floor = float(min(each.floor for each in (self._all, *self._densities.values())))
        """The lowest LSA that any trace can have."""

    def __call__(self, traces: Array, classes: Array) -> Array:
        lsa = np.empty(len(traces))
        for label in np.unique(classes):
            own = classes == label
            lsa[own] = self._densities.get(int(label), self._all).surprise(traces[own])
        return lsa


class DistanceSurprise:
    """DSA: a ratio of two distances, which is high near the edge of a class.

    The first is from a trace to the nearest training trace of its predicted class, and the second
    from that one to the nearest of any other class.
    It is NaN for a class that training never predicted, and where it predicted no other.
    """

    def __init__(self, traces: Array, classes: Array) -> None:
        order = np.argsort(classes, kind="stable")
        self._centre, self._classes = traces.mean(axis=0), classes[order]
        self._traces = traces[order] - self._centre
        self._half_norms = np.square(self._traces).sum(axis=1) / 2
        self._to_others = np.full(len(traces), np.nan)

    def __call__(self, traces: Array, classes: Array) -> Array:
        dsa, count = np.full(len(traces), np.nan), len(self._traces)
        for label in np.unique(classes):
            start, stop = np.searchsorted(self._classes, [label, label + 1]).tolist()
            if not 0 < stop - start < count:
                continue
            own = classes == label
            nearest, gap = self._nearest(traces[own] - self._centre, slice(start, stop))
            if len(new := np.unique(nearest[np.isnan(self._to_others[nearest])])):
                sides = [side for side in (slice(0, start), slice(stop, count)) if _size(side)]
                gaps = [self._nearest(self._traces[new], side)[1] for side in sides]
                self._to_others[new] = np.min(gaps, axis=0)
            dsa[own] = gap / np.maximum(self._to_others[nearest], np.finfo(np.float32).tiny)
        return dsa

    def _nearest(self, traces: Array, among: slice) -> tuple[Array, Array]:
        found = []
        for part in _chunks(traces, _size(among)):
            nearness = part @ self._traces[among].T
            nearness -= self._half_norms[among]
            found.append(nearness.argmax(axis=1))
        nearest = among.start + np.concatenate(found)
        return nearest, np.linalg.norm(traces - self._traces[nearest], axis=1)


class SurpriseCoverage:
    """Surprise coverage: the share of equal buckets, from `start` on, that hold a value."""

    def __init__(self, start: float, span: float, count: int) -> None:
        self.start, self.span, self.counts = start, span, np.zeros(count, np.int64)
        self.beyond, self._sum = 0, 0.0

    def add(self, values: Array) -> None:
        values = values[~np.isnan(values)]
        places = np.maximum(values - self.start, 0) * (len(self.counts) / self.span)
        inside = places[places < len(self.counts)].astype(int)
        self.counts += np.bincount(inside, minlength=len(self.counts))
        self.beyond += len(values) - len(inside)
        self._sum += float(values.sum())

    @property
    def rows(self) -> int:
        return int(self.counts.sum()) + self.beyond

    @property
    def coverage(self) -> float | None:
        return float((self.counts > 0).mean()) if self.rows else None

    @property
    def mean(self) -> float | None:
        return self._sum / self.rows if self.rows else None


def _size(rows: slice) -> int:
    return int(rows.stop - rows.start)


def _chunks(rows: Array, others: int) -> Iterator[Array]:
    step = max(_PAIRS_AT_ONCE // others, 1)
    return (rows[start : start + step] for start in range(0, len(rows), step))
