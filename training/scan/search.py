"""Judge one class: split it, test the splits, and search again without what was confirmed."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...detector.tensors import Array
from .background import Background
from .evidence import CONFIRMED, DOUBTFUL, NONE, Evidence
from .examiner import Examiner
from .features import Features
from .findings import FEWEST_ROWS, SUSPECT, ClassFinding, Scatter, Status, score_of
from .silhouette import FEWEST, null_silhouette, two_means
from .splitting import Discriminant, find_splits, tries

_ROUNDS, _INSIDE = 6, 0.8
_FEWEST_TRUSTED = 3


@dataclass(frozen=True)
class Cluster:
    members: Array
    """[rows of the sample]"""
    silhouette: float
    evidence: Evidence = NONE


@dataclass(frozen=True)
class Judgement:
    finding: ClassFinding
    score: Callable[[Features], Array]
    """Of any rows of the class."""


class ClassSearch:
    def __init__(
        self,
        index: int,
        sample: Features,
        trusted: Features | None,
        background: Background,
        examine: Examiner,
    ) -> None:
        """`sample` is in random order."""
        self._index, self._sample = index, sample
        self._background, self._examine = background, examine
        self._whiten = background.whitening(index, sample.values)
        self._rows = self._whiten(sample.values)
        self._whole = Discriminant(self._rows)
        self._trusted = None if trusted is None else self._whiten(trusted.values)

    def judge(self, classes: int) -> Judgement:
        """`classes` is how many are judged, each of which is a chance of a false split."""
        tests = classes * tries(len(self._hints(np.ones(len(self._sample), bool))))
        left, confirmed, rejected = (
            np.ones(len(self._sample), bool),
            list[Cluster](),
            list[Cluster](),
        )
        while len(confirmed) < _ROUNDS and left.sum() >= FEWEST_ROWS:
            rejected = list(self._clusters(left, tests))
            if not (found := _purest([c for c in rejected if c.evidence.strength >= CONFIRMED])):
                break
            confirmed += found
            left &= ~np.any([cluster.members for cluster in found], axis=0)
        best = max(confirmed or rejected, key=lambda c: (c.evidence.strength, c.silhouette))
        null = null_silhouette(len(self._sample) // 2, tests)
        status: Status = "natural split" if best.silhouette > null else "no split"
        if best.evidence.strength >= DOUBTFUL:
            status = "poisoned" if confirmed else "doubtful"
        if confirmed and left.sum() >= FEWEST:
            best = replace(best, members=~left)
        return self._judgement(best, status, null)

    def _clusters(self, left: Array, tests: int) -> Iterator[Cluster]:
        """Both sides of each split that passes the gate: poison may outnumber the class."""
        places, null = np.flatnonzero(left), null_silhouette(left.sum() // 2, tests)
        sample, network = self._sample[places], self._background.layout.network
        whole = self._whole if left.all() else Discriminant(self._rows[left])
        for split in find_splits(self._rows[left], whole, network, self._hints(left), null):
            for side in (split.members, ~split.members):
                members = np.zeros_like(left)
                members[places[side]] = True
                cluster = Cluster(members, split.silhouette)
                if split.silhouette > null and min(side.sum(), (~side).sum()) >= FEWEST:
                    evidence = self._examine(self._index, sample[side], sample[~side])
                    cluster = replace(cluster, evidence=self._given_trusted(evidence, members))
                yield cluster

    def _hints(self, left: Array) -> list[Array]:
        background, rows = self._background, self._rows[left]
        marks = background.marks_of(self._sample.values[left])
        usual = background.marks[background.classes != self._index].mean(axis=0)
        # Poison pulls the class's mean its way.
        hints = [marks @ background.mark_direction(marks.mean(axis=0) - usual)]
        if self._trusted is not None:
            hints.append(rows @ (rows.mean(axis=0) - self._trusted.mean(axis=0)))
        return hints

    def _given_trusted(self, evidence: Evidence, members: Array) -> Evidence:
        """Clean rows in a cluster clear it. Their absence settles a doubt, and no more than that,
        since a little data lacks many natural clusters too."""
        if self._trusted is None or evidence.strength < DOUBTFUL:
            return evidence
        axis, count = self._whole.axis(members), len(self._trusted)
        inside, share = int((axis(self._trusted) > two_means(axis.places)).sum()), members.mean()
        if inside >= max(_FEWEST_TRUSTED, share * count / 2):
            account = f"{inside} of the {count} trusted rows fall among them, so they are natural."
            return Evidence("trusted", 0, account)
        if inside or (1 - share) ** count > 0.01:
            return evidence
        account = f"{evidence.account} None of the {count} trusted rows falls among them."
        return Evidence(evidence.test, max(evidence.strength, CONFIRMED), account)

    def _judgement(self, cluster: Cluster, status: Status, null: float) -> Judgement:
        poisoned, sample = status == "poisoned", self._sample
        axis = (
            self._whole.settle(cluster.members)[0]
            if poisoned
            else self._whole.axis(cluster.members)
        )
        cut, spread = two_means(axis.places), float(axis.places.std()) + 1e-9
        weight = 1 if poisoned else SUSPECT * min(max(cluster.evidence.strength, 0.1), 0.99)
        fitted = dict(zip(sample.rows.tolist(), axis.places.tolist(), strict=True))

        def score(rows: Features) -> Array:
            fresh = zip(rows.rows.tolist(), axis(self._whiten(rows.values)).tolist(), strict=True)
            places = np.array([fitted.get(row, place) for row, place in fresh])
            return weight * score_of((places - cut) / spread)

        scatter = Scatter.of(sample.rows, axis.places, sample.nccr)
        return Judgement(
            ClassFinding(status, cluster.silhouette, null, cluster.evidence, scatter), score
        )


def _purest(clusters: Iterable[Cluster]) -> list[Cluster]:
    """A side that holds a smaller confirmed one may owe its evidence to that."""
    kept: list[Cluster] = []
    for cluster in sorted(clusters, key=lambda cluster: int(cluster.members.sum())):
        if all(cluster.members[smaller.members].mean() < _INSIDE for smaller in kept):
            kept.append(cluster)
    return kept
