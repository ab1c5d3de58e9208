"""Draw the rows that `fit` will use, and note what can be seen without the model."""

from dataclasses import dataclass

import numpy as np

from ...detector.tensors import Array
from ...toolkit.data.dataset import Dataset, Distinct
from ...toolkit.progress import Progress


@dataclass(frozen=True)
class DistinctRows:
    """Distinct, readable rows in random order. Each array has one entry for each."""

    rows: Array
    digests: Array
    lowest: Array
    highest: Array
    row_shape: tuple[int, ...]
    """The largest."""


def draw_distinct_rows(data: Dataset, most: int, order: Array, progress: Progress) -> DistinctRows:
    """Copies of a row count once, since one in training would flatter one held out."""
    seen, parts, count, shape = Distinct(), [], 0, np.zeros(1, int)
    total = min(most, len(data))
    for rows, batch in data.scan(order):
        hashes, flat = data.digests(batch), batch.x.reshape(len(rows), -1)
        kept = np.flatnonzero(seen.new(hashes))[: most - count]
        parts.append(
            [column[kept] for column in (rows, hashes, flat.min(axis=1), flat.max(axis=1))]
        )
        shape = np.maximum(shape, batch.x.shape[1:])
        count += len(kept)
        progress("Reading the data", count, total)
        if count == most:
            break
    progress("Reading the data", total, total)
    rows, hashes, lowest, highest = map(np.concatenate, zip(*parts, strict=True))
    return DistinctRows(rows, hashes, lowest, highest, tuple(shape.tolist()))
