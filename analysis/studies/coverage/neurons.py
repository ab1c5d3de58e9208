"""NC (Pei et al., 2017), and KMNC, NBC, SNAC, TKNC and TKNP (Ma et al., 2018)."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from ....detector.tensors import Array
from ..options import CoverageOptions


class NeuronCoverage:
    """The neuron coverage criteria, updated from batches of [rows, neurons].

    `low` and `high` are each neuron's range in training. A cell is one KMNC section of one neuron.
    """

    def __init__(
        self, widths: Sequence[int], low: Array, high: Array, options: CoverageOptions
    ) -> None:
        self._layers = [slice(*ends) for ends in pairwise([0, *accumulate(widths)])]
        self._low, self._high, self._options = low, high, options
        count, span = len(low), high - low
        self._per_unit = np.divide(options.sections, span, np.zeros_like(span), where=span > 0)
        self._first_cells = np.arange(count, dtype=np.int32) * options.sections
        self._least, self._most = np.full(count, np.inf), np.full(count, -np.inf)
        self._most_scaled = np.zeros(count, np.float32)
        # The last cell takes the values that lie in no section.
        self._cells = np.zeros(count * options.sections + 1, bool)
        self._cells[-1] = True
        self._ever_top = np.zeros(count, bool)
        # A pattern is kept as the sum of its neurons' random keys, whatever their order.
        self._keys = np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)
        self._patterns: set[int] = set()

    def add(self, values: Array) -> None:
        np.minimum(self._least, values.min(axis=0), out=self._least)
        np.maximum(self._most, values.max(axis=0), out=self._most)
        np.maximum(self._most_scaled, self.scaled(values).max(axis=0), out=self._most_scaled)
        self._cells[self._cells_of(values)] = True
        top = np.hstack([self._strongest(values[:, at]) + at.start for at in self._layers])
        self._ever_top[top] = True
        self._patterns.update(self._keys[top].sum(axis=1).tolist())

    def measures(self) -> dict[str, float]:
        above, below = self._most > self._high, self._least < self._low
        return {
            **{
                f"NC {t:g}": float((self._most_scaled > t).mean()) for t in self._options.thresholds
            },
            "KMNC": float(self._cells[:-1].mean()),
            "NBC": float((above.mean() + below.mean()) / 2),
            "SNAC": float(above.mean()),
            "TKNC": float(self._ever_top.mean()),
            "TKNP": len(self._patterns),
        }

    def scaled(self, values: Array) -> Array:
        """Each row's layers stretched to 0..1, as NC's thresholds expect. A flat layer is 0."""
        scaled = np.empty_like(values)
        for at in self._layers:
            layer = values[:, at] - values[:, at].min(axis=1, keepdims=True)
            top = layer.max(axis=1, keepdims=True)
            scaled[:, at] = layer / np.where(top > 0, top, 1)
        return scaled

    def hits_new_section(self, values: Array) -> Array:
        """[rows]: whether adding the row would raise KMNC."""
        return np.asarray(~self._cells[self._cells_of(values)].all(axis=1))

    def _cells_of(self, values: Array) -> Array:
        inside = (values >= self._low) & (values <= self._high) & (self._per_unit > 0)
        place = np.clip((values - self._low) * self._per_unit, 0, self._options.sections - 1)
        return np.where(inside, self._first_cells + place.astype(np.int32), -1)

    def _strongest(self, layer: Array) -> Array:
        """Each row's top k neurons; ties go to the first. For a small k, this beats a partition."""
        rest, rows, found = layer.copy(), np.arange(len(layer)), []
        for _ in range(min(self._options.top, layer.shape[1])):
            found.append(rest.argmax(axis=1))
            rest[rows, found[-1]] = -np.inf
        return np.stack(found, axis=1)
