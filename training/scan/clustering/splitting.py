"""Find the ways in which a class falls in two.

A direction is found on one half of the class and scored on the other. In a thousand dimensions, any
few rows can be separated from the rest, but such a direction does not separate held-out rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import randomized_svd

from ....detector.tensors import Array
from .. import tuning
from ..features.vectors import Layout
from .silhouette import silhouette, two_means


@dataclass(frozen=True)
class SplitAxis:
    """A line on which one cluster lies near 1 and the other near 0."""

    weights: Array
    offset: float
    positions: Array
    """The positions of the rows that it was fitted on, each as if it were left out."""

    def __call__(self, rows: Array) -> Array:
        positions: Array = rows @ self.weights + self.offset
        return positions


@dataclass(frozen=True)
class ClassSplit:
    """A division of a class into two clusters."""

    silhouette: float
    """Measured on rows that had no part in choosing the direction."""
    members: Array
    """A mask of the smaller side."""


class Discriminant:
    """A regularised linear discriminant, which finds the axis for any cluster of the same rows.

    It is a ridge regression on the cluster's membership, so the costly inverse is taken only once.
    """

    def __init__(self, rows: Array) -> None:
        count, width = rows.shape
        self._centre = rows.mean(axis=0)
        self._rows = rows = rows - self._centre
        # Of the two forms of the regression, take that with the smaller matrix.
        gram = rows @ rows.T if count < width else rows.T @ rows
        gram[np.diag_indices(len(gram))] += max(width, tuning.DISCRIMINANT_RIDGE * count)
        factor = linalg.cho_factor(gram.astype(float), check_finite=False)
        inverse = linalg.cho_solve(factor, np.eye(len(gram))).astype(np.float32)
        self._solver = (inverse @ rows).T if count < width else inverse @ rows.T
        self._leverage = np.minimum(np.einsum("ij,ji->i", rows, self._solver), 0.999)

    def axis(self, members: Array) -> SplitAxis:
        share = float(members.mean())
        wanted = (members - share).astype(np.float32)
        weights = self._solver @ wanted
        positions = (self._rows @ weights - self._leverage * wanted) / (1 - self._leverage)
        return SplitAxis(weights, share - float(self._centre @ weights), positions + share)

    def converge(self, members: Array) -> tuple[SplitAxis, Array]:
        """Alternate between the direction and 2-means along it, until no row changes sides."""
        for _ in range(tuning.TWO_MEANS_STEPS):
            axis = self.axis(members)
            before, members = members, axis.positions > two_means(axis.positions)
            if (before == members).all():
                break
        return axis, members


def directions_tried(hints: int) -> int:
    """How many directions `find_splits` scores, on the two halves together."""
    return 2 * (2 * (tuning.AXES + 1) + 2 * 2 + hints)


def find_splits(
    rows: Array, whole: Discriminant, layout: Layout, hints: Sequence[Array], null: float
) -> list[ClassSplit]:
    """The best split, and others unlike it whose silhouettes pass `null`.

    `rows` are whitened and in random order, and `whole` is their discriminant. Each hint gives
    every row a value to start from.
    """
    found = list[ClassSplit]()
    for own, other in permutations((slice(0, None, 2), slice(1, None, 2))):
        half, discriminant = rows[own], Discriminant(rows[own])
        starts = (
            *principal_starts(half[:, layout.network], tuning.AXES),
            *principal_starts(half, tuning.AXES),
            *principal_starts(half[:, layout.marks], 1),
            *principal_starts(half[:, layout.grain], 1),
            *(hint[own] for hint in hints),
        )
        for start in starts:
            positions = discriminant.converge(start > two_means(start))[0](rows)
            members = positions > two_means(positions[other])
            found.append(ClassSplit(silhouette(positions[other], members[other]), members))
    kept = list[ClassSplit]()
    for split in sorted(found, key=lambda split: -split.silhouette):
        if kept and (split.silhouette < null or len(kept) == tuning.SPLITS):
            break
        members = whole.converge(split.members)[1]
        members = ~members if members.mean() > 0.5 else members
        if not any(_alike(members, earlier.members) for earlier in kept):
            kept.append(ClassSplit(split.silhouette, members))
    return kept


def principal_starts(rows: Array, axes: int) -> Iterator[Array]:
    """The rows' positions on the first principal axes, and in the direction of most skew, which
    finds a cluster that is too small to have an axis of its own."""
    components = min(tuning.SKEW_AXES, *rows.shape)
    positions = randomized_svd(rows - rows.mean(axis=0), components, n_iter=3, random_state=0)[0]
    yield from positions.T[:axes]
    yield positions @ (positions.T @ np.square(positions).sum(axis=1))


def _alike(first: Array, second: Array) -> bool:
    """Whether two splits are much the same, by the Dice overlap of their sides."""
    sides = (first, ~first) if first.mean() > 0.35 else (first,)
    return any(
        2 * (side & second).sum() > tuning.SAME_SPLIT * (side.sum() + second.sum())
        for side in sides
    )
