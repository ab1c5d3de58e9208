"""Write a scan's CSV files: the ranking of every row, the wrong labels, and the rows to keep."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ....detector.files import FileGroup
from ....detector.tensors import Array
from ....toolkit.data.labels import UNKNOWN
from ....toolkit.reports.csv_files import as_text, csv_lines
from ..findings import Findings
from ..probed_set import ProbedSet
from .clean_list import checksum_path

_LINES_AT_ONCE = 10_000


def write_samples(files: FileGroup, path: Path, probed: ProbedSet, findings: Findings) -> None:
    scores, suspects = findings.scores, findings.suspects
    with files.open(path) as file:
        file.write(csv_lines([["id", "label", "score", "suspect"]]))
        for rows in _in_parts(np.argsort(-scores, kind="stable")):  # NaN goes last.
            ids = (as_text(probed.data.name(row)) for row in rows.tolist())
            shown = (None if np.isnan(score) else score for score in scores[rows])
            columns = (ids, _labels(probed, rows), shown, suspects[rows].astype(int).tolist())
            file.write(csv_lines(zip(*columns, strict=True)))


def write_mislabelled(files: FileGroup, path: Path, probed: ProbedSet, findings: Findings) -> None:
    """It is written even if it is empty, so that no earlier scan's list is left."""
    with files.open(path) as file:
        file.write(csv_lines([["id", "label", "looks_like", "score"]]))
        if not (check := findings.labels):
            return
        spelt = _spellings(probed)
        for rows in _in_parts(findings.mislabelled):
            ids = (as_text(probed.data.name(row)) for row in rows.tolist())
            others = (spelt[index] for index in check.looks_like[rows].tolist())
            columns = (ids, _labels(probed, rows), others, check.doubt(rows))
            file.write(csv_lines(zip(*columns, strict=True)))


def write_clean(files: FileGroup, path: Path, probed: ProbedSet, findings: Findings) -> None:
    """List the rows to keep. Paths are relative to the list, so that it can be given as DATA."""
    data, base = probed.data, path.resolve().parent

    def name(row: int) -> str:
        if (file := data.path(row)) is None:
            return as_text(data.name(row))
        return as_text(
            Path(os.path.relpath(file.parent.resolve() / file.name, base)).as_posix(), "./"
        )

    unreadable = np.isnan(findings.scores) & (probed.labels.indices != UNKNOWN)
    header = csv_lines([["path" if data.path(0) else "id", "label"]])
    digest = hashlib.sha256(header)
    with files.open(path) as file:
        file.write(header)
        for rows in _in_parts(np.flatnonzero(~findings.suspects & ~unreadable)):
            lines = csv_lines(zip(map(name, rows.tolist()), _labels(probed, rows), strict=True))
            file.write(lines)
            digest.update(lines)
    files.write(checksum_path(path), digest.hexdigest().encode())


def _labels(probed: ProbedSet, rows: Array) -> Iterator[str]:
    """The labels as the data spells them, so that a folder named 007 does not become 7."""
    labels, given = probed.labels, probed.data.labels
    if given is not None and given.ndim == 1 and given.dtype.kind == "U":
        return map(as_text, given[rows].tolist())
    return (as_text(labels.names.get(index, "")) for index in labels.indices[rows].tolist())


def _spellings(probed: ProbedSet) -> dict[int, str]:
    """Each class's label, as its first row spells it."""
    classes, first = np.unique(probed.labels.indices, return_index=True)
    return dict(zip(classes.tolist(), _labels(probed, first), strict=True))


def _in_parts(rows: Array) -> list[Array]:
    return np.split(rows, range(_LINES_AT_ONCE, len(rows), _LINES_AT_ONCE))
