"""Read DATA from NumPy files and from arrays in memory. Nothing is ever unpickled."""

import re
import struct
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from ....detector.errors import InputError
from ....detector.tensors import Array
from ..labels import label_texts
from ..masks import is_mask
from ..splits import EVERY_ROW, Selection, choose_splits, role_of, splits_in_column
from .array_views import ChosenRows, JoinedArray
from .sources import ArraySource
from .stored_array import StoredArray, Unpacked, read_to_end, require_unpacked_size

_ROW_KEYS = (
    "x",
    "images",
    "image",
    "imgs",
    "data",
    "inputs",
    "input",
    "features",
    "audio",
    "arr_0",
)
_LABEL_KEYS = ("y", "labels", "label", "targets", "target", "classes", "arr_1")
_ABOUT_ROWS = re.compile("label|target|mask|seg|weight", re.IGNORECASE)
_SPLITS = (
    *("", "train", "training", "val", "valid", "validation", "dev"),
    *("test", "testing", "eval", "holdout"),
)
_LOCAL_HEADER = struct.Struct("<26xHH")

Read = Callable[[str], Array | StoredArray]


def read_npy(path: Path) -> StoredArray:
    with path.open("rb") as stream:
        return _locate(stream, path, 0, path.stat().st_size, str(path))


def read_npz(
    path: Path, inputs: Sequence[str], selection: Selection, *, labels: bool
) -> ArraySource:
    with open_arrays(path) as (keys, read):
        return pick_arrays(keys, read, inputs, str(path), selection, labels=labels)


@contextmanager
def open_arrays(path: Path) -> Iterator[tuple[list[str], Callable[[str], StoredArray]]]:
    """The names in an .npz, and a reader for each."""
    with zipfile.ZipFile(path) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]

        def read(key: str) -> StoredArray:
            entry = archive.getinfo(f"{key}.npy")
            where = f"'{key}' in {path}"
            with archive.open(entry) as stream:
                if entry.compress_type != zipfile.ZIP_STORED:
                    require_unpacked_size(entry.file_size, path)
                    copy = Unpacked(stream, path)
                    return _locate(copy.stream, copy, 0, copy.size, where)
                array = _locate(stream, path, _start_of(entry, path), entry.file_size, where)
                read_to_end(stream)
                return array

        yield keys, read


def read_mapping(
    data: Mapping[str, object], inputs: Sequence[str], selection: Selection, *, labels: bool
) -> ArraySource:
    def read(key: str) -> Array:
        return np.asarray(data[key])

    return pick_arrays(list(data), read, inputs, "the data", selection, labels=labels)


def pick_arrays(
    keys: list[str],
    read: Read,
    inputs: Sequence[str],
    where: str,
    selection: Selection = EVERY_ROW,
    *,
    labels: bool,
) -> ArraySource:
    """Find the rows and the labels under their usual names, and other inputs under their own."""
    guarded, *others = inputs
    others = [name for name in others if name in keys or not is_mask(name)]
    listed, read = ", ".join(keys[:8]), cache(read)
    if missing := [name for name in others if name not in keys]:
        raise InputError(
            f"the model also takes {', '.join(missing)}, which {where} lacks (it has: {listed}); "
            "give an .npz with one array for each input, under the input's name"
        )
    found = _row_keys([key for key in keys if key not in others], guarded, where)
    rest = [key for key in keys if key not in (*others, *found.values())]
    label_names = _LABEL_KEYS if selection.labels is None else [str(selection.labels)]
    label_keys = {split: _find(rest, label_names, split) for split in found}
    if selection.labels is not None and not any(label_keys.values()):
        raise InputError(f"--labels names no array of {where} (it has: {listed})")
    if "" in found and set(map(role_of, found)) - {None} and "train" not in map(role_of, found):
        # Beside x_test, a plain x holds the training rows.
        found = {split or "train": key for split, key in found.items()}
        label_keys["train"] = label_keys[""]
    sizes = {split: sum(read(key).shape[:1]) for split, key in found.items()}
    first = read(next(iter(found.values())))
    by_row = _splits_by_row(rest, read, sum(sizes.values())) if len(found) == 1 else None
    chosen, notes = choose_splits(Counter(by_row or sizes), selection)
    used = list(found) if by_row else chosen
    parts = {split or found[split]: read(found[split]) for split in used}
    ys = [read(key)[...] if labels and (key := label_keys[split]) else None for split in used]
    further = _further_rows([key for key in rest if key not in label_keys.values()], read, first)
    why = f"only {', '.join(found.values())} was taken for rows; save the others with them"
    source = ArraySource(
        JoinedArray(parts) if len(parts) > 1 else next(iter(parts.values())),
        _joined_labels(ys, [sizes[split] for split in used]),
        {name: read(name) for name in others},
        sum(further.values()),
        notes=notes,
        skipped={f"the array {key}": why for key in further},
    )
    if not by_row or len(numbers := np.flatnonzero(np.isin(by_row, chosen))) == len(by_row):
        return source
    return replace(
        source,
        x=ChosenRows(first, numbers),
        labels=None if source.labels is None else label_texts(source.labels, len(by_row))[numbers],
        others={
            name: ChosenRows(array, numbers) if array.shape[:1] == first.shape[:1] else array
            for name in others
            for array in [read(name)]
        },
    )


def _row_keys(keys: list[str], guarded: str, where: str) -> dict[str, str]:
    """The array of rows in each split."""
    found = {s: key for s in _SPLITS if (key := _find(keys, (guarded, *_ROW_KEYS), s))}
    if guarded in keys:
        found[""] = guarded
    # Failing that, a split's rows may have no other name than the split's own.
    if found := found or {s: key for s in _SPLITS if (key := _find(keys, [""], s))}:
        return found
    unknown = [key for key in keys if key.lower() not in _LABEL_KEYS]
    if len(unknown) != 1:
        raise InputError(
            f"{where} has no array named x (it has: {', '.join(keys[:8])}); "
            "save the rows with numpy.savez(path, x=rows)"
        )
    return {"": unknown[0]}


def _splits_by_row(keys: list[str], read: Read, rows: int) -> list[str] | None:
    for key, array in _plain_arrays(keys, read):
        if array.shape == (rows,) and (
            found := splits_in_column(key, label_texts(array[...], rows).tolist())
        ):
            return found
    return None


def _further_rows(keys: list[str], read: Read, like: Array | StoredArray) -> dict[str, int]:
    """The length of each array whose rows have the shape of those in `like`."""
    arrays = _plain_arrays([key for key in keys if not _ABOUT_ROWS.search(key)], read)
    return {k: len(a) for k, a in arrays if len(a.shape) > 1 and a.shape[1:] == like.shape[1:]}


def _plain_arrays(keys: list[str], read: Read) -> Iterator[tuple[str, Array | StoredArray]]:
    """Those that are not pickled. One that nccr has no use for is no reason to refuse the file."""
    for key in keys:
        with suppress(ValueError):
            yield key, read(key)


def _joined_labels(parts: list[Array | None], sizes: list[int]) -> Array | None:
    """As text where there are several, so that a split without labels can have "" for them."""
    if len(parts) == 1 or all(part is None for part in parts):
        return parts[0]
    return np.concatenate(
        [
            np.full(size, "") if part is None else label_texts(part, size)
            for part, size in zip(parts, sizes, strict=True)
        ]
    )


def _find(keys: list[str], usual: Sequence[str], split: str) -> str | None:
    plain = {_plain(key): key for key in keys}
    names = map(_plain, usual)
    spellings = (
        spelling for name in names for spelling in (name + split, split + name, f"{split}set{name}")
    )
    return next((plain[spelling] for spelling in spellings if spelling in plain), None)


def _plain(name: str) -> str:
    return re.sub("[_ /-]", "", name.lower())


def _locate(
    stream: IO[bytes], file: Path | Unpacked, start: int, size: int, where: str
) -> StoredArray:
    """`stream` stands at an .npy header, which lies at `start` in `file`."""
    first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError(
            f"{where} holds pickled Python objects, which nccr never loads; "
            "save plain arrays of numbers or text, as astype(str) gives"
        )
    array = StoredArray(file, start + stream.tell(), dtype, shape, fortran)
    if array.end > start + size or min(shape, default=0) < 0:
        raise EOFError("the array ends early")
    return array


def _start_of(entry: zipfile.ZipInfo, path: Path) -> int:
    with path.open("rb") as file:
        file.seek(entry.header_offset)
        name, extra = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
    return int(entry.header_offset + _LOCAL_HEADER.size + name + extra)
