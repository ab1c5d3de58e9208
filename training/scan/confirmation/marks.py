"""Measure the mark that a cluster's rows share: a direction in which their texture differs."""

import numpy as np

from ....detector.tensors import Array
from .. import tuning
from ..clustering.population import Population
from ..features.vectors import RowFeatures

_MOST_COMPARED = 6000


def mark_distance(
    population: Population, index: int, cluster: RowFeatures, rest: RowFeatures
) -> float:
    """How many deviations the cluster lies from the rest of its class or from the other classes,
    whichever is nearer. It is 0 if the cluster or the rest has too few rows to tell."""
    if min(len(cluster), len(rest)) < tuning.MARKED_ROWS:
        return 0
    marks, unmarked = population.marks_of(cluster), population.marks_of(rest)
    # The direction is found on the even rows, and the distance measured on the odd.
    weights = population.mark_direction(marks[::2].mean(axis=0) - unmarked[::2].mean(axis=0))
    others = (population.marks @ weights)[population.classes != index]
    return min(gap(marks[1::2] @ weights, far) for far in (unmarked[1::2] @ weights, others))


def marked_rows(population: Population, index: int, rows: RowFeatures, members: Array) -> Array:
    """Which of a class's rows carry the mark of its cluster `members`; none, unless it is plain.

    This drops the clean rows from a cluster, and adds the poisoned rows that lay outside it.
    """
    marks = population.marks_of(rows)
    others = population.marks[population.classes != index][:_MOST_COMPARED]
    for _ in range(tuning.MARK_STEPS):
        weights = population.mark_direction(marks[members].mean(axis=0) - others.mean(axis=0))
        positions, unmarked = marks @ weights, others @ weights
        members = positions > (np.median(positions[members]) + np.median(unmarked)) / 2
        if not members.any():
            break
    if members.any() and gap(positions[members], unmarked) >= tuning.PLAIN_MARK:
        return members
    return np.zeros(len(members), bool)


def gap(upper: Array, lower: Array) -> float:
    """The distance between two groups' medians, in their mean standard deviation."""
    return float((np.median(upper) - np.median(lower)) / ((upper.std() + lower.std()) / 2 + 1e-9))
