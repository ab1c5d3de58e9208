"""Split each class in turn, and then all the classes at once."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from itertools import count

import numpy as np

from ....detector.tensors import Array
from .. import tuning
from ..agreement import Agreement
from ..confirmation.across_classes import ConfirmedMark, mark_of_suspects, widespread_mark
from ..confirmation.confirm import strongest_evidence
from ..confirmation.evidence import NO_EVIDENCE, PoisonEvidence
from ..confirmation.hosts import HostPool
from ..confirmation.trusted import Trusted
from ..features.shards import Shards
from ..features.vectors import RowFeatures
from ..findings import SUSPECT, ClassFinding, Findings, Scatter
from ..probed_set import ProbedSet
from .population import Population
from .search import ClassSearch, ClusterTest
from .silhouette import silhouette

_STEPS = 2 * tuning.SPLITS
"""Progress counts a step for each cluster that is tested. A clean class has at most so many."""


def split_classes(
    probed: ProbedSet,
    shards: Shards,
    trusted: Trusted | None,
    earlier: Mapping[int, ClassFinding],
    wanted: Collection[int],
    accepted: Array | None,
    seed: int,
    advance: Callable[[int, int], None],
) -> Findings:
    """`earlier` has the findings of the passes before, whose suspects are not in `shards`.

    Only the classes that are `wanted` are split one by one. `strongest_evidence` explains
    `accepted`.
    """
    agreement, scores = Agreement.of(shards, len(probed.labels.names)), shards.blank_scores()
    judged = np.flatnonzero(agreement.rows >= tuning.CLASS_ROWS).tolist()
    if not judged or np.count_nonzero(agreement.rows) < 2:
        return Findings(scores, {})

    sample, classes = (
        shards.even_sample(agreement.rows, seed),
        {index: earlier[index] for index in judged},
    )
    population = Population(sample, shards.classes[sample.rows], probed.layout)
    hosts = HostPool(probed, population, agreement.answers)
    split = [index for index in judged if index in wanted]
    for done, index in enumerate(split):
        advance(done * _STEPS, len(split) * _STEPS)
        test: ClusterTest = partial(
            strongest_evidence, probed, population, hosts.outside(index), index, accepted=accepted
        )
        test = _counted(_wary(test, earlier[index]), advance, done, len(split))
        clean = trusted.of_class(index) if trusted else None
        search = ClassSearch(index, shards.sample(index), clean, population, test)
        classes[index], score = search.judge(len(judged))
        for part in shards.of_class(index):
            scores[part.rows] = score(part)
    if (suspects := scores > SUSPECT).any():
        mark = mark_of_suspects(population, suspects[sample.rows])
    else:
        mark = widespread_mark(population)
    if mark:
        for index in judged:
            classes[index] = _with_mark(classes[index], index, mark, shards, scores)
    advance(1, 1)
    return Findings(scores, classes)


def _wary(test: ClusterTest, earlier: ClassFinding) -> ClusterTest:
    """In a class that an earlier pass found poisoned, a weaker transplant counts for nothing."""
    least = tuning.FURTHER_TRANSPLANT * earlier.evidence.strength * (earlier.status == "poisoned")

    def wary(rows: RowFeatures, rest: RowFeatures) -> PoisonEvidence:
        evidence = test(rows, rest)
        return (
            NO_EVIDENCE if evidence.test == "transplant" and evidence.strength < least else evidence
        )

    return wary


def _counted(
    test: ClusterTest, advance: Callable[[int, int], None], done: int, classes: int
) -> ClusterTest:
    """The test, with a step of progress after each call. `done` of the `classes` came before."""
    calls = count(1)

    def counted(rows: RowFeatures, rest: RowFeatures) -> PoisonEvidence:
        evidence = test(rows, rest)
        advance(done * _STEPS + min(next(calls), _STEPS - 1), classes * _STEPS)
        return evidence

    return counted


def _with_mark(
    finding: ClassFinding, index: int, confirmed: ConfirmedMark, shards: Shards, scores: Array
) -> ClassFinding:
    """The class's finding, given a confirmed mark. The marked rows' `scores` are raised."""
    (mark, evidence), sample = confirmed, shards.sample(index)
    positions = mark.positions(sample)
    if (marked := positions > mark.cut).sum() < tuning.CLUSTER_ROWS:
        return finding
    for part in shards.of_class(index):
        scores[part.rows] = np.maximum(scores[part.rows], mark.score(part))
    if finding.status == "poisoned":
        return finding
    scatter = Scatter.of(sample, positions)
    return ClassFinding("poisoned", silhouette(positions, marked), finding.null, evidence, scatter)
