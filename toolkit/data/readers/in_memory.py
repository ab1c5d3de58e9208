"""Read the data that a Python caller gives: arrays, data frames and data sets."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ....detector.errors import InputError
from ....detector.preprocessing.columns import Frame
from ...extras import require_pyarrow
from ..labels import label_texts
from .item_sets import ItemSet, read_items
from .named_arrays import pick_arrays
from .sources import ArraySource, FileSource, ReadRequest, TableSource

if TYPE_CHECKING:
    from .shards.formats import MemoryShard


def read_object(data: Any, request: ReadRequest) -> ArraySource | FileSource | TableSource:
    if isinstance(data, Mapping):
        if data and all(map(_is_columnar, data.values())):
            return _read_columnar(data, request)
        return pick_arrays(list(data), lambda key: np.asarray(data[key]), "the data", request)
    x, y = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    labels = None if y is None else np.asarray(y)
    if _is_columnar(x):
        source = _read_columnar({"": x}, request)
        if labels is None:
            return source
        texts = label_texts(labels, len(x))
        if isinstance(source, TableSource):
            return replace(source, labels=texts)
        return replace(source, labels=[texts[int(name)] for name in source.names])
    if hasattr(x, "__array__") and hasattr(x, "shape"):
        request.refuse_selection()
        return ArraySource(x if isinstance(x, np.ndarray) else np.asarray(x), labels)
    if isinstance(x, ItemSet) and y is None and not isinstance(x, list | tuple | bytes):
        return read_items(x, request)
    if hasattr(x, "dataset"):
        raise InputError("data must not be a DataLoader; give its .dataset")
    raise InputError(
        "data must be a path, a NumPy array, a mapping of arrays, a tuple (x, y), a data frame, or "
        f"a data set with a length and numbered items, not {type(x).__name__}"
    )


def _is_columnar(data: Any) -> bool:
    """A Hugging Face data set with a transform gives rows that its columns do not hold."""
    if hasattr(data, "with_format"):
        return (
            hasattr(data, "num_rows")
            and hasattr(data, "format")
            and data.format["type"] != "custom"
        )
    return isinstance(data, Frame)


def _read_columnar(splits: Mapping[str, Any], request: ReadRequest) -> FileSource | TableSource:
    require_pyarrow()
    from .shards.arrow import read_shards

    shards = [_shard(data, str(name)) for name, data in splits.items()]
    return read_shards(shards, Path(), "the data", request)


def _shard(data: Any, name: str) -> "MemoryShard":
    import pyarrow as pa

    from .shards.formats import MemoryShard

    if hasattr(data, "with_format"):
        return MemoryShard(data.with_format("arrow").__getitem__, len(data), name)
    if hasattr(data, "iloc"):  # pandas lets a column mix numbers and text, and Arrow does not.
        columns = (data.iloc[:, place] for place in range(data.shape[1]))
        data = pa.table(list(map(_as_arrow, columns)), list(map(str, data.columns)))
    return MemoryShard(pa.table(data).__getitem__, len(data), name)


def _as_arrow(column: Any) -> Any:
    import pyarrow as pa

    try:
        return pa.array(column)
    except pa.ArrowException:
        return pa.array(column.astype(str).where(column.notna(), ""))
