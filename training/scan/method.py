"""The scan's own method: search each class for poison, and then all the classes at once."""

from functools import partial

import numpy as np

from ...detector.errors import InputError
from ...detector.tensors import Array
from ...toolkit.progress import Progress
from . import tuning
from .agreement import Agreement
from .clustering.population import MOST_ROWS, Population
from .clustering.search import ClassSearch
from .clustering.silhouette import silhouette
from .confirmation.across_classes import ConfirmedMark, mark_of_suspects, widespread_mark
from .confirmation.confirm import strongest_evidence
from .confirmation.hosts import HostPool
from .confirmation.trusted import Trusted
from .features.shards import Shards
from .features.vectors import RowFeatures
from .findings import SUSPECT, ClassFinding, Findings, Scatter
from .probed_set import ProbedSet

_STAGE = "Splitting the classes"


def find_poison(
    probed: ProbedSet, shards: Shards, trusted: Trusted | None, seed: int, progress: Progress
) -> Findings:
    names = probed.labels.names
    agreement, scores = Agreement.of(shards, len(names)), shards.blank_scores()
    if np.count_nonzero(agreement.rows) < 2:
        raise InputError(f"only one class has files that can be read. {probed.data.skipped_text()}")
    classes = dict.fromkeys(names, ClassFinding("too small"))
    if not (judged := np.flatnonzero(agreement.rows >= tuning.CLASS_ROWS).tolist()):
        return Findings(scores, classes)

    sample = _even_sample(shards, agreement.rows, seed)
    population = Population(sample, shards.classes[sample.rows], probed.layout)
    hosts = HostPool(probed, population, agreement.answers)
    for done, index in enumerate(judged):
        progress(_STAGE, done, len(judged))
        test = partial(strongest_evidence, probed, population, hosts.outside(index), index)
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
    progress(_STAGE, len(judged), len(judged))
    return Findings(scores, classes, agreement.unlearnt() or agreement.disputed_classes(names))


def _even_sample(shards: Shards, counts: Array, seed: int) -> RowFeatures:
    """All of the small classes, and equal parts of the large, in random order."""
    caps = np.arange(1, MOST_ROWS + 1)
    totals = sum(np.minimum(count, caps) for count in counts)
    most = max(int(np.searchsorted(totals, MOST_ROWS, side="right")), 1)
    sample = RowFeatures.join([shards.sample(int(index), most) for index in np.flatnonzero(counts)])
    return sample[np.random.default_rng(seed).permutation(len(sample))]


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
