"""Judge one class: split it, test the splits, and search again without what was confirmed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....detector.tensors import Array
from ..confirmation.evidence import CONFIRMED, DOUBTFUL, NONE, Evidence
from ..confirmation.examiner import Examiner
from ..confirmation.likeness import PLAIN_MARK, with_the_mark
from ..features.vectors import Features
from ..findings import FEWEST_ROWS, SUSPECT, ClassFinding, Scatter, Status, score_of
from .background import Background
from .silhouette import FEWEST, null_silhouette, two_means
from .splitting import Discriminant, find_splits, tries

_ROUNDS = 6
_FEWEST_TRUSTED = 3
_TOUCHY = 0.85
_NEAREST, _MOST_COMPARED = 8, 2000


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
        self._vouched = False

    def judge(self, classes: int) -> Judgement:
        """`classes` is how many are judged, each of which is a chance of a false split."""
        left = np.ones(len(self._sample), bool)
        tests = classes * tries(len(self._hints(left)))
        first = clusters = list(self._clusters(left, tests))
        strength = max(cluster.evidence.strength for cluster in first)
        null = null_silhouette(len(self._sample) // 2, tests)
        if strength < CONFIRMED:
            best = max(first, key=lambda cluster: (cluster.evidence.strength, cluster.silhouette))
            status: Status = "natural split" if best.silhouette > null else "no split"
            return self._judgement(best, "doubtful" if strength >= DOUBTFUL else status, null)

        for done in range(_ROUNDS):
            if done:
                clusters = list(self._clusters(left, tests))
            found = self._purest(clusters, left, strength)
            left = left & ~found
            if not found.any() or left.sum() < FEWEST_ROWS:
                break
        confirmed = (cluster for cluster in first if cluster.evidence.strength >= CONFIRMED)
        best = max(confirmed, key=lambda cluster: (cluster.silhouette, cluster.evidence.strength))
        if FEWEST <= left.sum() < len(left):
            best = replace(best, members=~left)
        return self._judgement(best, "poisoned", null)

    def _clusters(self, left: Array, tests: int) -> Iterator[Cluster]:
        """Both sides of each split that passes the gate: poison may outnumber the class."""
        places, null = np.flatnonzero(left), null_silhouette(left.sum() // 2, tests)
        whole = self._whole if left.all() else Discriminant(self._rows[left])
        layout = self._background.layout
        for split in find_splits(self._rows[left], whole, layout, self._hints(left), null):
            for side in (split.members, ~split.members):
                members, evidence = np.zeros_like(left), NONE
                members[places[side]] = True
                if split.silhouette > null:
                    members, evidence = self._tested(members, left)
                yield Cluster(members, split.silhouette, evidence)

    def _tested(self, members: Array, left: Array) -> tuple[Array, Evidence]:
        """The evidence against a cluster among the rows `left`, and the rows that it is about."""
        if min(members.sum(), (rest := left & ~members).sum()) < FEWEST:
            return members, NONE
        evidence = self._examine(self._index, self._sample[members], self._sample[rest])
        if evidence.part is not None:
            members = members.copy()
            members[members] = evidence.part
        elif evidence.strength >= DOUBTFUL and evidence.test != "overlay":
            marked, distance = with_the_mark(self._background, self._index, self._sample, members)
            if distance >= PLAIN_MARK and FEWEST <= (marked & left).sum() <= left.sum() - FEWEST:
                members = marked & left
        return members, self._given_trusted(evidence, members)

    def _purest(self, clusters: Sequence[Cluster], left: Array, best: float) -> Array:
        """The rows of the clusters that are poison. `best` is the class's strongest evidence."""

        def holds(evidence: Evidence) -> bool:
            # A backdoor makes the model touchy, so that a natural cluster's transplant may work.
            least = _TOUCHY * best if evidence.test == "transplant" else 0
            return evidence.strength >= max(least, DOUBTFUL)

        taken = np.zeros_like(left)
        for cluster in sorted(clusters, key=lambda cluster: int(cluster.members.sum())):
            members, evidence = cluster.members, cluster.evidence
            # A side that holds a smaller cluster of poison may owe its evidence to that.
            if holds(evidence) and (members & taken).sum() >= FEWEST:
                members, evidence = self._tested(members & ~taken, left & ~taken)
            if holds(evidence):
                taken |= members
        return taken

    def _hints(self, left: Array) -> list[Array]:
        background, rows = self._background, self._rows[left]
        marks = background.marks_of(self._sample.values[left])
        usual = background.marks[background.classes != self._index].mean(axis=0)
        # Poison pulls the class's mean its way.
        hints = [marks @ background.mark_direction(marks.mean(axis=0) - usual)]
        # A few rows with one strong trigger are more like one another than any others are.
        own = rows[:, background.layout.marks.start :]
        own = own / (np.linalg.norm(own, axis=1, keepdims=True) + 1e-6)
        likeness = own @ own[:_MOST_COMPARED].T
        hints.append(np.partition(likeness, -_NEAREST, axis=1)[:, -_NEAREST])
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
            self._vouched = True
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
        found = ClassFinding(
            status, cluster.silhouette, null, cluster.evidence, scatter, self._vouched
        )
        return Judgement(found, score)
