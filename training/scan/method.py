"""The scan's own method: split the classes, check the labels, and repeat on what is left."""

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
from .confirmation.trusted import Trusted
from .features.shards import Shards
from .findings import ClassFinding, Findings
from .labels.search import LabelSearch
from .probed_set import ProbedSet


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

    labels = LabelSearch(probed, shards, trusted, agreement.rows, seed, runtime, progress)
    wanted, check, accepted = set(names), labels.by_encoder, None
    if check and check.reliable and probed.encoding.of_photographs:
        accepted = check.margin > 0
    for passes in range(1, tuning.PASSES + 1):
        before, found = found.suspects, replace(found, passes=passes)
        stage = "Splitting the classes" if passes == 1 else f"Splitting what is left, pass {passes}"
        left, advance = shards.without(before), partial(progress, stage)
        split = split_classes(probed, left, trusted, found.classes, wanted, accepted, seed, advance)
        _add_split(found, split, shards.classes, first=passes == 1)
        if passes > 1:
            wanted = _classes_of(found.suspects & ~before, shards)
        labels.add_poison(found, sorted(wanted & set(split.classes)))
        # A class that has lost no rows would split as it did before.
        if not (wanted := _classes_of(found.suspects & ~before, shards)):
            break

    if found.suspects.any():
        agreement = Agreement.of(shards.without(found.suspects), len(names))
    doubts = agreement.unlearnt() or agreement.disputed_classes(names)
    labels.rank(found)
    return replace(
        found,
        doubts=doubts + labels.doubts(found),
        labels=labels.best,
        by_encoder=labels.by_encoder,
    )


def _classes_of(rows: Array, shards: Shards) -> set[int]:
    return set(shards.classes[rows].tolist())


def _add_split(found: Findings, split: Findings, classes: Array, *, first: bool) -> None:
    """A later pass only adds poison. The first one's other findings and its ranking stay."""
    rows = (classes >= 0) if first else split.suspects
    found.scores[rows] = split.scores[rows]
    for index, finding in split.classes.items():
        if first or (finding.status == "poisoned" and found.classes[index].status != "poisoned"):
            found.classes[index] = finding
