"""See Arrow shards as one table. A column of lists of numbers counts as a column for each."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .....detector.errors import InputError
from .....detector.tensors import Array
from ..sources import TableChunk, TableSource
from ..tables.conversion import require_few_columns
from ..tables.numbers import numbers_in
from .formats import ArrowShard
from .naming import split_of

_NUMERIC = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)


def table_of(
    shards: Sequence[ArrowShard], first: ArrowShard, where: str, *, lists: bool = True
) -> TableSource:
    """It has the columns of `first`. Without `lists`, those are not spread out, and may vary."""
    places: list[tuple[str, int | None]] = []
    for field in first.schema:
        width = _width(first, field.name) if lists and _is_list(field.type) else None
        require_few_columns(len(places) + (width or 1), where)
        places += [(field.name, None)] if width is None else [(field.name, i) for i in range(width)]
    widths = {name: i + 1 for name, i in places if i is not None}

    def chunks(wanted: Sequence[int]) -> Iterator[TableChunk]:
        chosen = [places[place] for place in wanted]
        return (chunk for shard in shards for chunk in _chunks(shard, chosen, widths, where))

    return TableSource(
        where,
        [name if i is None else f"{name}[{i}]" for name, i in places],
        chunks,
        numbers_in,
        splits=[(split_of(shard.name), sum(shard.sizes)) for shard in shards],
        class_names=_class_names(first.schema),
    )


def _chunks(
    shard: ArrowShard, chosen: list[tuple[str, int | None]], widths: dict[str, int], where: str
) -> Iterator[TableChunk]:
    """A column that this shard lacks is empty, as a test split's labels may be."""
    names = [
        name for name in dict.fromkeys(name for name, _ in chosen) if name in shard.schema.names
    ]
    start = 0
    for batch in shard.all_batches(names):
        place_of = partial(_place, shard.name or where, start)
        values = {
            name: _spread(batch[name], widths[name], name, place_of)
            if name in widths
            else _plain(batch[name])
            for name in names
        }
        empty = np.full(batch.num_rows, "", object)
        columns = [
            empty if name not in values else values[name] if i is None else values[name][:, i]
            for name, i in chosen
        ]
        if batch.num_rows:
            yield TableChunk(columns, batch.num_rows, place_of)
        start += batch.num_rows


def _place(shard: str, start: int, row: int) -> str:
    return f"row {start + row} of {shard}"


def _plain(column: pa.Array) -> Array:
    """Numbers, with NaN for a null, or else text, with "" for one."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if pa.types.is_boolean(kind) and not column.null_count:
        return np.asarray(column.to_numpy(zero_copy_only=False))
    if pa.types.is_integer(kind) and not column.null_count:
        return np.asarray(column.to_numpy())
    if any(is_a(kind) for is_a in _NUMERIC):
        return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    return np.array(["" if cell is None else str(cell) for cell in column.to_pylist()], object)


def _spread(column: pa.Array, width: int, name: str, place_of: Callable[[int], str]) -> Array:
    """[rows, width], from a column of lists, which may be nested."""
    rows, column = len(column), _stored(column)
    owners = np.arange(rows)
    while _is_list(column.type):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        owners, column = owners.repeat(lengths), column.flatten()
    if len(odd := np.flatnonzero(np.bincount(owners, minlength=rows) != width)):
        raise InputError(
            f"{place_of(int(odd[0]))} does not have {width:,} values in the column '{name}', as "
            "the first row has; pad or drop such rows"
        )
    return _plain(column).reshape(rows, width)


def _width(shard: ArrowShard, name: str) -> int | None:
    first = next((batch[name] for batch in shard.all_batches([name]) if batch.num_rows), None)
    values = None if first is None else _stored(first.slice(0, 1))
    while values is not None and _is_list(values.type):
        values = values.flatten()
    return len(values) if values and any(is_a(values.type) for is_a in _NUMERIC) else None


def _stored(column: pa.Array) -> pa.Array:
    return column.storage if isinstance(column, pa.ExtensionArray) else column


def _is_list(kind: pa.DataType) -> bool:
    kind = getattr(kind, "storage_type", kind)
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """Hugging Face keeps a ClassLabel's names in the schema's metadata."""
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {
            column: list(map(str, feature["names"]))
            for column, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    return {}
