"""Find the ways in which a class falls in two.

A direction is found on one half of the class and scored on the other. Any few rows can be parted
from the rest in a thousand dimensions, but the other half does not part with them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

from ....detector.tensors import Array
from ..features.vectors import Layout
from .silhouette import silhouette, two_means

_AXES, _SKEWED_AXES, _STEPS = 3, 8, 15
_MOST_SPLITS, _ALIKE = 4, 0.7


@dataclass(frozen=True)
class Axis:
    """A line on which one cluster lies near 1 and the other near 0."""

    weights: Array
    offset: float
    places: Array
    """Of the rows that it was fitted on, each as if it had been left out."""

    def __call__(self, rows: Array) -> Array:
        places: Array = rows @ self.weights + self.offset
        return places


@dataclass(frozen=True)
class Split:
    silhouette: float
    """On rows that had no part in choosing the direction."""
    members: Array
    """[rows]: the smaller side."""


class Discriminant:
    """Ridge regression of a cluster on whitened rows, which is Fisher's direction, shrunk."""

    def __init__(self, rows: Array) -> None:
        count, width = rows.shape
        self._centre = rows.mean(axis=0)
        self._rows = rows = rows - self._centre
        gram = rows @ rows.T if count < width else rows.T @ rows
        gram[np.diag_indices(len(gram))] += max(width, count / 4)
        factor = linalg.cho_factor(gram.astype(float), check_finite=False)
        inverse = linalg.cho_solve(factor, np.eye(len(gram))).astype(np.float32)
        self._solver = (inverse @ rows).T if count < width else inverse @ rows.T
        self._leverage = np.minimum(np.einsum("ij,ji->i", rows, self._solver), 0.999)

    def axis(self, members: Array) -> Axis:
        share = float(members.mean())
        wanted = (members - share).astype(np.float32)
        weights = self._solver @ wanted
        places = (self._rows @ weights - self._leverage * wanted) / (1 - self._leverage)
        return Axis(weights, share - float(self._centre @ weights), places + share)

    def settle(self, members: Array) -> tuple[Axis, Array]:
        """Alternate between the direction and 2-means along it, until no row changes sides."""
        for _ in range(_STEPS):
            axis = self.axis(members)
            before, members = members, axis.places > two_means(axis.places)
            if (before == members).all():
                break
        return axis, members


def tries(hints: int) -> int:
    """How many directions `find_splits` scores."""
    return 2 * (2 * (_AXES + 1) + 2 * 2 + hints)


def find_splits(
    rows: Array, whole: Discriminant, layout: Layout, hints: Sequence[Array], least: float
) -> list[Split]:
    """The best split, and others unlike it with a silhouette above `least`.

    `rows` are whitened and in random order, and `whole` is theirs. Each hint gives every row a
    value to start from.
    """
    found = []
    for own, other in (
        (slice(0, None, 2), slice(1, None, 2)),
        (slice(1, None, 2), slice(0, None, 2)),
    ):
        half, discriminant = rows[own], Discriminant(rows[own])
        starts = (
            *(
                start
                for part in (layout.network, slice(None))
                for start in starts_of(half[:, part], _AXES)
            ),
            *(
                start
                for part in (layout.marks, layout.grain)
                for start in starts_of(half[:, part], 1)
            ),
            *(hint[own] for hint in hints),
        )
        for start in starts:
            places = discriminant.settle(start > two_means(start))[0](rows)
            members = places > two_means(places[other])
            found.append(Split(silhouette(places[other], members[other]), members))
    found.sort(key=lambda split: -split.silhouette)
    kept = list[Split]()
    for split in found:
        if kept and (split.silhouette < least or len(kept) == _MOST_SPLITS):
            break
        members = whole.settle(split.members)[1]
        members = ~members if members.mean() > 0.5 else members
        if not any(_alike(members, earlier.members) for earlier in kept):
            kept.append(Split(split.silhouette, members))
    return kept


def starts_of(rows: Array, axes: int) -> Iterator[Array]:
    """The first principal axes, and the direction in which the rows are most skewed."""
    centred = rows - rows.mean(axis=0)
    places = randomized_svd(centred, min(_SKEWED_AXES, *rows.shape), n_iter=3, random_state=0)[0]
    yield from places.T[:axes]
    yield places @ (places.T @ np.square(places).sum(axis=1))


def _alike(first: Array, second: Array) -> bool:
    sides = (first, ~first) if first.mean() > 0.35 else (first,)
    return any(2 * (side & second).sum() > _ALIKE * (side.sum() + second.sum()) for side in sides)
