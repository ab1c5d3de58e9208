"""The columns head, which has learnt the attacks that `fit` ran on a table."""

from dataclasses import dataclass, replace

from ..features import Features
from ..graph.symbols import Symbol, concat
from ..tensors import Array
from .base import Head
from .mlp import MlpHead

_FURTHEST, _NEAREST = 1e6, 0.01
"""In standard deviations. All values beyond the first look alike, as do all within the second."""


@dataclass(frozen=True)
class ColumnEncoding:
    """Describes each of a row's values in several ways, so that a small network can judge it."""

    means: Array
    """[columns]."""
    spreads: Array
    modes: Array
    """Each column's commonest value. It and all that follows are in standard deviations."""
    surprise: Array
    """[columns, columns]: gives how far each value is from what the row's others predict."""
    bin_columns: Array
    """int64, [bins]. A column's bins lie between its quantiles."""
    bin_starts: Array
    bin_widths: Array

    def apply(self, values: Symbol) -> Symbol:
        standard = ((values - self.means) / self.spreads).clip(-_FURTHEST, _FURTHEST)
        binned = standard.apply("Gather", self.bin_columns, axis=1)
        return concat(
            ((binned - self.bin_starts) / self.bin_widths).clip(0, 1),
            concat(standard, standard @ self.surprise).asinh(),
            ((standard - self.modes).apply("Abs") + _NEAREST).log(),
        )


@dataclass(frozen=True)
class ColumnsHead(ColumnEncoding, Head):
    """An MLP on the row's own values, and on the model's answer with and without the noise."""

    reason = "adversarial"
    stored_as = (
        *("means", "spreads", "modes", "surprise", "bin_columns", "bin_starts", "bin_widths"),
        *("neurons", *MlpHead.stored_as),
    )

    neurons: Array
    """One number: how many of the feature vector's first columns are left out."""
    weights_1: Array
    floor_1: Array
    weights_2: Array
    floor_2: Array
    weights_3: Array

    def score(self, features: Features) -> Symbol:
        mlp = MlpHead(self.weights_1, self.floor_1, self.weights_2, self.floor_2, self.weights_3)
        return mlp.score(with_columns(features, self, int(self.neurons)))


def with_columns(features: Features, encoding: ColumnEncoding, neurons: int) -> Features:
    """The features, with the row's encoded values in the place of the neurons."""
    encoded = encoding.apply(features.statistics.values)
    return replace(features, vector=concat(encoded, features.vector.slice(neurons)))
