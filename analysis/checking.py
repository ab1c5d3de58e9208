"""Judge all of a data set, a batch at a time, and write the verdicts as CSV."""

from collections import Counter
from dataclasses import dataclass, field
from math import inf
from typing import BinaryIO

import numpy as np

from ..detector.detector import Detector, bundle_of, check_rows
from ..detector.outputs import OutputKind
from ..toolkit.data.dataset import Dataset
from ..toolkit.progress import Progress
from ..toolkit.reports.csv_files import as_text, csv_lines

_HEADER = b"id,prediction,flagged,reason,p_value"
VERDICTS = OutputKind.starting("a CSV of verdicts from nccr check", _HEADER + b"[,\n]")


@dataclass
class Tally:
    rows: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    columns: Counter[str] = field(default_factory=Counter)
    """How many flagged rows of a table name each column."""
    lowest: float = inf
    highest: float = -inf
    second_passes: int = 0

    def count_second_passes(self, rows: int) -> None:
        self.second_passes += rows


def check_all(
    detector: Detector, data: Dataset, file: BinaryIO | None, progress: Progress
) -> Tally:
    """A file that cannot be judged is written as flagged, so that no script takes it for a pass."""
    tally, is_table = Tally(), bundle_of(detector).table is not None
    if file:
        file.write(_HEADER + b",columns" * is_table + b"\n")
    for rows, batch in data.scan():
        result = check_rows(detector, batch, tally.count_second_passes)
        tally.rows += len(result)
        tally.reasons.update(result.reason[result.flagged].tolist())
        tally.columns.update(name for names in result.columns for name in names)
        tally.lowest = min(tally.lowest, float(np.min(batch.x)))
        tally.highest = max(tally.highest, float(np.max(batch.x)))
        if file:
            columns = (result.prediction, result.flagged.astype(int), result.reason, result.p_value)
            ids = (as_text(data.name(row)) for row in rows.tolist())
            cells = [column.tolist() for column in columns]
            cells += [[as_text(" | ".join(names)) for names in result.columns]] * is_table
            file.write(csv_lines(zip(ids, *cells, strict=True)))
        progress("Checking rows", int(rows[-1]) + 1, len(data))
    if file:
        verdict = [None, 1, "unscored", *[None] * (1 + is_table)]
        file.write(csv_lines([as_text(name), *verdict] for name in data.lost))
    return tally
