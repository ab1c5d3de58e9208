"""Judge one class: split it, test the clusters, and search again without what was confirmed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....detector.tensors import Array
from .. import tuning
from ..confirmation.evidence import NO_EVIDENCE, PoisonEvidence
from ..confirmation.marks import marked_rows
from ..confirmation.trusted import in_view_of_trusted
from ..features.vectors import RowFeatures
from ..findings import SUSPECT, ClassFinding, Scatter, Status, score_of
from .population import Population, unit_length
from .silhouette import null_silhouette, two_means
from .splitting import Discriminant, directions_tried, find_splits

ClusterTest = Callable[[RowFeatures, RowFeatures], PoisonEvidence]
"""Takes a cluster and the rest of its class."""
RowScorer = Callable[[RowFeatures], Array]

_MOST_COMPARED = 2000


@dataclass(frozen=True)
class Cluster:
    """One side of a split, and the evidence that it is poison."""

    members: Array
    """A mask over the class's sample."""
    silhouette: float
    evidence: PoisonEvidence


class ClassSearch:
    """The search for poison in one class. In its methods, `left` masks the rows of the sample that
    have not been confirmed as poison so far."""

    def __init__(
        self,
        index: int,
        sample: RowFeatures,
        trusted: RowFeatures | None,
        population: Population,
        test: ClusterTest,
    ) -> None:
        """`sample` is in random order."""
        self._index, self._sample, self._population, self._test = index, sample, population, test
        self._whiten = population.whitening(index, sample)
        self._rows = self._whiten(sample)
        self._whole = Discriminant(self._rows)
        self._trusted = None if trusted is None else self._whiten(trusted)
        self._cleared = False

    def judge(self, classes: int) -> tuple[ClassFinding, RowScorer]:
        """What was found, and a function that scores any rows of the class.

        `classes` is how many are judged in all, since each is another chance of a false split.
        """
        left = np.ones(len(self._sample), bool)
        tries = classes * directions_tried(len(self._hints(left)))
        null = null_silhouette(len(self._sample) // 2, tries)
        first = list(self._clusters(left, tries))
        best = max(first, key=lambda cluster: (cluster.evidence.strength, cluster.silhouette))
        if (strength := best.evidence.strength) < tuning.CONFIRMED:
            status: Status = "natural split" if best.silhouette > null else "no split"
            return self._outcome(best, "doubtful" if strength >= tuning.DOUBTFUL else status, null)

        for done in range(tuning.ROUNDS):
            found = self._poison(
                list(self._clusters(left, tries)) if done else first, left, strength
            )
            left = left & ~found
            if not found.any() or left.sum() < tuning.CLASS_ROWS:
                break
        confirmed = (cluster for cluster in first if cluster.evidence.strength >= tuning.CONFIRMED)
        best = max(confirmed, key=lambda cluster: (cluster.silhouette, cluster.evidence.strength))
        if _is_a_split(~left, left):
            best = replace(best, members=~left)
        return self._outcome(best, "poisoned", null)

    def _clusters(self, left: Array, tries: int) -> Iterator[Cluster]:
        """Both sides of each split, since poison may outnumber the class's clean rows."""
        rows, null = self._rows[left], null_silhouette(left.sum() // 2, tries)
        whole = self._whole if left.all() else Discriminant(rows)
        for split in find_splits(rows, whole, self._population.layout, self._hints(left), null):
            for side in (split.members, ~split.members):
                members, evidence = left.copy(), NO_EVIDENCE
                members[left] = side
                if split.silhouette > null:
                    members, evidence = self._tested(members, left)
                yield Cluster(members, split.silhouette, evidence)

    def _hints(self, left: Array) -> list[Array]:
        """Further starts for 2-means: a value for each row, by which poison may stand out."""
        population, rows = self._population, self._rows[left]
        marks = population.marks_of(self._sample[left])
        usual = population.marks[population.classes != self._index].mean(axis=0)
        # Poison shifts the class's mean marks away from those of the other classes.
        hints = [marks @ population.mark_direction(marks.mean(axis=0) - usual)]
        # A few rows with one strong trigger are more like one another than any others are.
        own = unit_length(rows[:, population.layout.marks.start :])
        similarity = own @ own[:_MOST_COMPARED].T
        hints.append(np.partition(similarity, -tuning.NEAREST, axis=1)[:, -tuning.NEAREST])
        if self._trusted is not None:
            hints.append(rows @ (rows.mean(axis=0) - self._trusted.mean(axis=0)))
        return hints

    def _tested(self, members: Array, left: Array) -> tuple[Array, PoisonEvidence]:
        """The rows that the evidence against a cluster is about, and that evidence."""
        if not _is_a_split(members, rest := left & ~members):
            return members, NO_EVIDENCE
        evidence = self._test(self._sample[members], self._sample[rest])
        if evidence.strength < tuning.DOUBTFUL:
            return members, evidence
        if evidence.part is not None:
            members = members.copy()
            members[members] = evidence.part
        elif evidence.test != "overlay":
            marked = marked_rows(self._population, self._index, self._sample, members)
            if _is_a_split(left & marked, left & ~marked):
                members = left & marked
        if self._trusted is not None:
            axis = self._whole.axis(members)
            inside = axis(self._trusted) > two_means(axis.positions)
            evidence = in_view_of_trusted(evidence, inside, float(members.mean()))
            self._cleared |= evidence.test == "trusted"
        return members, evidence

    def _poison(self, clusters: Sequence[Cluster], left: Array, strongest: float) -> Array:
        """The rows of those clusters that are poison, in a class where one has been confirmed."""

        def holds(evidence: PoisonEvidence) -> bool:
            least = tuning.FURTHER_TRANSPLANT * strongest if evidence.test == "transplant" else 0
            return evidence.strength >= max(least, tuning.DOUBTFUL)

        taken = np.zeros_like(left)
        for cluster in sorted(clusters, key=lambda cluster: int(cluster.members.sum())):
            members, evidence = cluster.members, cluster.evidence
            # A cluster that holds a smaller one of poison may owe its evidence to that.
            if holds(evidence) and (members & taken).sum() >= tuning.CLUSTER_ROWS:
                members, evidence = self._tested(members & ~taken, left & ~taken)
            if holds(evidence):
                taken |= members
        return taken

    def _outcome(
        self, cluster: Cluster, status: Status, null: float
    ) -> tuple[ClassFinding, RowScorer]:
        if status == "poisoned":
            axis, weight = self._whole.converge(cluster.members)[0], 1.0
        else:  # The rows are still ranked, by the evidence, but none becomes a suspect.
            axis = self._whole.axis(cluster.members)
            weight = SUSPECT * min(max(cluster.evidence.strength, 0.1), 0.99)
        cut, spread = two_means(axis.positions), float(axis.positions.std()) + 1e-9
        sample = self._sample
        # The axis was fitted on the sample, so those rows keep their leave-one-out positions.
        sampled = dict(zip(sample.rows.tolist(), axis.positions.tolist(), strict=True))

        def score(rows: RowFeatures) -> Array:
            positions = list(
                map(sampled.get, rows.rows.tolist(), axis(self._whiten(rows)).tolist())
            )
            return weight * score_of((np.array(positions) - cut) / spread)

        scatter = Scatter.of(sample, axis.positions)
        finding = ClassFinding(
            status, cluster.silhouette, null, cluster.evidence, scatter, self._cleared
        )
        return finding, score


def _is_a_split(first: Array, second: Array) -> bool:
    return bool(min(first.sum(), second.sum()) >= tuning.CLUSTER_ROWS)
