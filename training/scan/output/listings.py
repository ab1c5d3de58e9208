"""Write a scan's CSV files: the ranking of every row, and the wrong labels."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ....detector.files import FileGroup
from ....detector.tensors import Array
from ....toolkit.reports.csv_files import as_text, csv_lines
from ..findings import Findings
from ..probed_set import ProbedSet

_LINES_AT_ONCE = 10_000


def write_samples(files: FileGroup, path: Path, probed: ProbedSet, findings: Findings) -> None:
    scores, suspects = findings.scores, findings.suspects
    with files.open(path) as file:
        file.write(csv_lines([["id", "label", "score", "suspect"]]))
        for rows in in_parts(np.argsort(-scores, kind="stable")):  # NaN goes last.
            ids = (as_text(probed.data.name(row)) for row in rows.tolist())
            shown = (None if np.isnan(score) else score for score in scores[rows])
            columns = (ids, spelt_labels(probed, rows), shown, suspects[rows].astype(int).tolist())
            file.write(csv_lines(zip(*columns, strict=True)))


def write_mislabelled(files: FileGroup, path: Path, probed: ProbedSet, findings: Findings) -> None:
    """It is written even if it is empty, so that no earlier scan's list is left."""
    with files.open(path) as file:
        file.write(csv_lines([["id", "label", "looks_like", "score"]]))
        if not (check := findings.labels):
            return
        spelt = _spellings(probed)
        for rows in in_parts(findings.mislabelled):
            ids = (as_text(probed.data.name(row)) for row in rows.tolist())
            others = (spelt[index] for index in check.looks_like[rows].tolist())
            columns = (ids, spelt_labels(probed, rows), others, check.doubt(rows))
            file.write(csv_lines(zip(*columns, strict=True)))


def spelt_labels(probed: ProbedSet, rows: Array) -> Iterator[str]:
    """The labels as the data spells them, so that a folder named 007 does not become 7."""
    labels, given = probed.labels, probed.data.labels
    if given is not None and given.ndim == 1 and given.dtype.kind == "U":
        return map(as_text, given[rows].tolist())
    return (as_text(labels.names.get(index, "")) for index in labels.indices[rows].tolist())


def _spellings(probed: ProbedSet) -> dict[int, str]:
    """Each class's label, as its first row spells it."""
    classes, first = np.unique(probed.labels.indices, return_index=True)
    return dict(zip(classes.tolist(), spelt_labels(probed, first), strict=True))


def in_parts(rows: Array) -> list[Array]:
    return np.split(rows, range(_LINES_AT_ONCE, len(rows), _LINES_AT_ONCE))
