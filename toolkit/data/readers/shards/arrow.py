"""Read Parquet or Arrow shards, which hold pictures, sound or a table."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from ...splits import find_split_column
from ..sources import FileSource, ReadRequest, TableSource, require_few_rows
from ..tables.conversion import column_texts
from ..tables.matching import label_column, no_labels_note
from .arrow_media import MediaColumn, media_column, row_name
from .arrow_table import table_of
from .copying import ShardsCopy
from .formats import ArrowShard, IpcShard, ParquetShard, open_shard


def read_arrow_files(
    root: Path, names: Sequence[str], documents: Sequence[str], where: str, request: ReadRequest
) -> FileSource | TableSource:
    """`names` are the shards' paths from `root`, and `documents` those of the files beside them."""
    shards = [open_shard(root / name, name) for name in names]
    source = read_shards(shards, root, where, request)
    rewrites = {}
    for shard, start in zip(
        shards, accumulate((sum(s.sizes) for s in shards), initial=0), strict=False
    ):
        name_of = (
            partial(row_name, shard) if isinstance(source, FileSource) else partial(_number, start)
        )
        rewrites[shard.name] = partial(_rewrite, shard, name_of)
    return replace(source, clean_copy=ShardsCopy(root, rewrites, documents))


def read_shards(
    shards: Sequence[ArrowShard], root: Path, where: str, request: ReadRequest
) -> FileSource | TableSource:
    """A path in a shard starts from that shard's folder within `root`."""
    require_few_rows(sum(sum(shard.sizes) for shard in shards), where)
    # The shards of training rows are the ones that surely have a column of labels.
    fullest = max(shards, key=lambda shard: (any(shard.sizes), len(shard.schema)))
    if (column := media_column(fullest, request, where)) is None:
        return table_of(shards, fullest, where)
    table = table_of(shards, fullest, where, lists=False)
    split_column, splits = find_split_column(table.header, partial(column_texts, table))
    rest = [i for i, name in enumerate(table.header) if name != column and i != split_column]
    place = label_column(table, rest, request) if request.labels else None
    label = None if place is None else table.header[place]
    notes = []
    if request.labels and label is None and rest:
        notes = [no_labels_note([table.header[i] for i in rest])]
    media = MediaColumn(shards, column, root, where)
    names = [row_name(shard, row) for shard in shards for row in range(sum(shard.sizes))]
    source = FileSource(
        *(names, media.open, None if label is None else column_texts(table, label)),
        class_order=table.class_names.get(label or "", ()),
        notes=notes,
    )
    splits = splits or [split for split, count in table.splits for _ in range(count)]
    source = source.selected(splits, request.selection)
    return replace(source, kind=media.modality(source.names))


def _number(start: int, row: int) -> str:
    return str(start + row)


def _rewrite(
    shard: ParquetShard | IpcShard,
    name_of: Callable[[int], str],
    file: BinaryIO,
    dropped: Collection[str],
) -> None:
    def kept(group: int, start: int) -> Iterator[pa.RecordBatch]:
        for batch in shard.batches(group, shard.schema.names):
            rows = range(start, start := start + batch.num_rows)
            yield batch.filter(np.array([name_of(row) not in dropped for row in rows], bool))

    shard.rewrite(file, map(kept, range(len(shard.sizes)), accumulate(shard.sizes, initial=0)))
