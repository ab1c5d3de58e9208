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

_ROUNDS = 6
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
        for _ in range(_ROUNDS):
            rejected = list(self._clusters(left, tests))
            if not (found := self._purest(rejected, left)):
                break
            confirmed += found
            left &= ~np.any([cluster.members for cluster in found], axis=0)
            if left.sum() < FEWEST_ROWS:
                break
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
        sample, layout = self._sample[places], self._background.layout
        whole = self._whole if left.all() else Discriminant(self._rows[left])
        for split in find_splits(self._rows[left], whole, layout, self._hints(left), null):
            for side in (split.members, ~split.members):
                members = np.zeros_like(left)
                members[places[side]] = True
                cluster = Cluster(members, split.silhouette)
                if split.silhouette > null and min(side.sum(), (~side).sum()) >= FEWEST:
                    evidence = self._examine(self._index, sample[side], sample[~side])
                    if evidence.part is not None:
                        members[members] = evidence.part
                    cluster = replace(cluster, evidence=self._given_trusted(evidence, members))
                yield cluster

    def _purest(self, clusters: Iterable[Cluster], left: Array) -> list[Cluster]:
        """The confirmed ones. A side that holds a smaller of them may owe its evidence to that.

        Once the class is known to be poisoned, a doubt is enough.
        """
        kept, taken = [], np.zeros_like(left)
        least = CONFIRMED if left.all() else DOUBTFUL
        for cluster in sorted(clusters, key=lambda cluster: int(cluster.members.sum())):
            new, rest = cluster.members & ~taken, left & ~cluster.members & ~taken
            if cluster.evidence.strength < least or min(new.sum(), rest.sum()) < FEWEST:
                continue
            if (cluster.members & taken).sum() >= FEWEST:
                evidence = self._examine(self._index, self._sample[new], self._sample[rest])
                if evidence.strength < DOUBTFUL:
                    continue
                if evidence.part is not None:
                    new[new] = evidence.part
            kept.append(replace(cluster, members=new))
            taken |= new
        return kept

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
