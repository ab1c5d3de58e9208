"""The scan's own method, over all classes."""

import numpy as np

from ...detector.errors import InputError
from ...detector.tensors import Array
from ...toolkit.progress import Progress
from .agreement import Agreement
from .clustering.background import MOST_ROWS, Background
from .clustering.search import ClassSearch
from .clustering.silhouette import FEWEST, silhouette
from .confirmation.examiner import Examiner
from .confirmation.sweep import Mark, shared_mark, widespread_mark
from .confirmation.trusted import Trusted
from .features.shards import Shards
from .features.vectors import Features
from .findings import FEWEST_ROWS, SUSPECT, ClassFinding, Findings, Scatter
from .subject import Subject

MOST_IN_A_CLASS = 6000
"""A class is split on a sample of this size. Then all of its rows are scored."""

_STAGE = "Splitting the classes"


def find_poison(
    subject: Subject, shards: Shards, trusted: Trusted | None, seed: int, progress: Progress
) -> Findings:
    agreement = Agreement.of(shards, len(subject.labels.names))
    counts, scores = agreement.rows, shards.blank_scores()
    judged = np.flatnonzero(counts >= FEWEST_ROWS).tolist()
    if np.count_nonzero(counts) < 2:
        raise InputError(
            f"only one class has files that can be read. {subject.data.skipped_text()}"
        )
    classes = {index: ClassFinding("too small") for index in subject.labels.names}
    if not judged:
        return Findings(scores, classes)

    sample = _even_sample(shards, counts, seed)
    background = Background(sample, shards.classes[sample.rows], subject.layout)
    examine = Examiner(subject, background, agreement.answers)
    for done, index in enumerate(judged):
        progress(_STAGE, done, len(judged))
        rows, clean = (
            shards.sample(index, MOST_IN_A_CLASS),
            trusted.of_class(index) if trusted else None,
        )
        judgement = ClassSearch(index, rows, clean, background, examine).judge(len(judged))
        classes[index] = judgement.finding
        for part in shards.of_class(index):
            scores[part.rows] = judgement.score(part)
    if (suspects := scores > SUSPECT).any():
        mark = shared_mark(background, sample, suspects[sample.rows])
    else:
        mark = widespread_mark(background, sample)
    if mark:
        for index in judged:
            classes[index] = _swept(classes[index], index, mark, shards, scores)
    progress(_STAGE, len(judged), len(judged))
    return Findings(
        scores, classes, agreement.unlearnt() or agreement.disputed_classes(subject.labels.names)
    )


def _even_sample(shards: Shards, counts: Array, seed: int) -> Features:
    """All of the small classes, and equal parts of the large, in random order."""
    caps = np.arange(1, MOST_ROWS + 1)
    totals = sum(np.minimum(count, caps) for count in counts)
    most = max(int(np.searchsorted(totals, MOST_ROWS, side="right")), 1)
    sample = Features.join([shards.sample(int(index), most) for index in np.flatnonzero(counts)])
    return sample[np.random.default_rng(seed).permutation(len(sample))]


def _swept(
    finding: ClassFinding, index: int, mark: Mark, shards: Shards, scores: Array
) -> ClassFinding:
    """Raises the scores of the class's marked rows, if it has some."""
    sample = shards.sample(index, MOST_IN_A_CLASS)
    places = mark.places(sample)
    if (marked := places > mark.cut).sum() < FEWEST:
        return finding
    for part in shards.of_class(index):
        scores[part.rows] = np.maximum(scores[part.rows], mark.score(part))
    if finding.status == "poisoned":
        return finding
    scatter = Scatter.of(sample.rows, places, sample.nccr)
    return ClassFinding(
        "poisoned", silhouette(places, marked), finding.null, mark.evidence, scatter
    )
