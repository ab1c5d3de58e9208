"""The scan's own method: split the classes, check the labels, and repeat on what is left."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ...detector.errors import InputError
from ...detector.runtime.options import RuntimeOptions
from ...detector.tensors import Array
from ...toolkit.progress import Progress
from . import tuning
from .agreement import Agreement
from .clustering.classes import split_classes
from .clustering.silhouette import silhouette
from .confirmation.trusted import Trusted
from .features.encoding import EncoderSession, pictures_of
from .features.shards import Shards
from .findings import SUSPECT, ClassFinding, Findings, Scatter, score_of
from .labels.check import ContentMap, LabelCheck, check_labels
from .labels.descriptors import Description, describe
from .labels.evidence import crowded_classes
from .labels.search import MarkedRows, RelabelledSearch
from .probed_set import ProbedSet

_CLASSES_TO_NAME = 3
_ODDS_PER_WIDTH = 4
"""Log odds are divided by this, so that they give scores like those of a cluster's rows."""


def find_poison(
    probed: ProbedSet,
    shards: Shards,
    trusted: Trusted | None,
    seed: int,
    runtime: RuntimeOptions,
    progress: Progress,
) -> Findings:
    names = probed.labels.names
    agreement = Agreement.of(shards, len(names))
    if np.count_nonzero(agreement.rows) < 2:
        raise InputError(f"only one class has files that can be read. {probed.data.skipped_text()}")
    found = Findings(shards.blank_scores(), dict.fromkeys(names, ClassFinding("too small")))
    if agreement.rows.max() < tuning.CLASS_ROWS:
        return found

    check, search = _label_search(probed, shards, agreement.rows, seed, runtime, progress)
    wanted = set(names)
    for passes in range(1, tuning.PASSES + 1):
        before, found = found.suspects, replace(found, passes=passes)
        stage = "Splitting the classes" if passes == 1 else f"Splitting what is left, pass {passes}"
        left, advance = shards.without(before), partial(progress, stage)
        split = split_classes(probed, left, trusted, found.classes, wanted, seed, advance)
        _add_split(found, split, shards.classes, first=passes == 1)
        if search:
            if passes > 1:
                wanted = _classes_of(found.suspects & ~before, shards)
            _add_relabelled(found, search, shards, sorted(wanted & set(split.classes)), progress)
        # A class that has lost no rows would split as it did before.
        if not (wanted := _classes_of(found.suspects & ~before, shards)):
            break

    if found.suspects.any():
        agreement = Agreement.of(shards.without(found.suspects), len(names))
    doubts = agreement.unlearnt() or agreement.disputed_classes(names)
    if search and check.learnt:
        doubts += _crowded(probed, found, check, search)
    # Rows that are not suspects are still ranked, with the foreign ones high among them.
    rows = check.ranked(~found.suspects)
    found.scores[rows] = np.maximum(found.scores[rows], SUSPECT * check.doubt(rows))
    return replace(found, doubts=doubts, labels=check)


def _classes_of(rows: Array, shards: Shards) -> set[int]:
    return set(shards.classes[rows].tolist())


def _label_search(
    probed: ProbedSet,
    shards: Shards,
    counts: Array,
    seed: int,
    runtime: RuntimeOptions,
    progress: Progress,
) -> tuple[LabelCheck, RelabelledSearch | None]:
    progress("Checking the labels", 0, 1)
    sample, encoding = shards.even_sample(counts, seed), probed.encoding
    content = ContentMap(sample, probed.layout)
    check = check_labels(shards, sample, content)
    progress("Checking the labels", 1, 1)
    if not encoding.whole:
        return check, None
    session = EncoderSession(encoding.for_patches(), runtime)

    def described(rows: Array) -> Iterator[Description]:
        return describe(pictures_of(probed.data, probed.view, rows), session, encoding.side)

    return check, RelabelledSearch(
        shards, sample, content, check, described, progress, photographs=encoding.of_photographs
    )


def _add_split(found: Findings, split: Findings, classes: Array, *, first: bool) -> None:
    """A later pass only adds poison. The first one's other findings and its ranking stay."""
    rows = (classes >= 0) if first else split.suspects
    found.scores[rows] = split.scores[rows]
    for index, finding in split.classes.items():
        if first or finding.status == "poisoned" != found.classes[index].status:
            found.classes[index] = finding


def _add_relabelled(
    found: Findings, search: RelabelledSearch, shards: Shards, wanted: list[int], progress: Progress
) -> None:
    stage = "Comparing the rows that look like other classes"
    for done, index in enumerate(wanted):
        progress(stage, done, len(wanted))
        if found.classes[index].status == "poisoned":
            _add_marked(found, search.poison(index, found.suspects, like_suspects=True), shards)
        for _ in range(tuning.ROUNDS):
            if not _add_marked(found, search.poison(index, found.suspects), shards):
                break
        progress(stage, done + 1, len(wanted))


def _add_marked(found: Findings, marked: MarkedRows | None, shards: Shards) -> bool:
    """Returns whether there are new suspects."""
    if not marked:
        return False
    index = int(shards.classes[marked.rows[0]])
    earlier, confirmed = found.classes[index], marked.evidence.strength >= tuning.CONFIRMED
    if earlier.status == "poisoned" and not confirmed:
        return False
    scores = score_of(marked.log_odds / _ODDS_PER_WIDTH) * (1 if confirmed else SUSPECT)
    found.scores[marked.rows] = scores
    if earlier.status == "poisoned":
        found.classes[index] = replace(earlier, places=earlier.places or marked.places)
        return True
    sample = shards.sample(index)
    positions = marked.positions[np.searchsorted(marked.rows, sample.rows)]
    found.classes[index] = replace(
        earlier,
        status="poisoned" if confirmed else "doubtful",
        silhouette=silhouette(marked.positions, marked.log_odds > 0),
        evidence=marked.evidence,
        scatter=Scatter.of(sample, positions),
        places=marked.places,
    )
    return confirmed


def _crowded(
    probed: ProbedSet, found: Findings, check: LabelCheck, search: RelabelledSearch
) -> list[str]:
    """A trigger that no descriptor shows still leaves its class with too many foreign rows."""
    left = ~found.suspects & ~np.isnan(found.scores)
    crowded = crowded_classes(check, probed.labels.indices, left)
    worst = sorted(crowded.items(), key=lambda item: -item[1][0])
    return [
        f"Class '{probed.labels.names[index]}' has {count:,} rows that plainly look like other "
        f"classes, where about {expected:,.0f} would be usual. No mark was found on them, so they "
        "are either wrongly labelled, or poison whose trigger is too faint to see. Look at them in "
        "mislabelled.csv."
        for index, (count, expected) in worst
        if len(search.distinct_foreign(index, left)[0]) > tuning.EXCESS * expected
    ][:_CLASSES_TO_NAME]
