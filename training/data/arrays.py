"""Read DATA from NumPy files and from arrays in memory. Nothing is ever unpickled."""

import re
import struct
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from ...detector.errors import InputError
from ...detector.tensors import Array
from .labels import label_texts
from .masks import is_mask
from .sources import ArraySource
from .splits import EVERY_ROW, Selection, choose_splits
from .stored import JoinedArray, StoredArray, Unpacked, read_to_end, require_unpacked_size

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
_ABOUT_ROWS = ("id", "ids", "name", "names", "path", "paths", "mean", "std", "shape", "mask")
_SPLITS = (
    *("train", "training", "val", "valid", "validation", "dev"),
    *("test", "testing", "eval", "holdout", ""),
)
_LOCAL_HEADER = struct.Struct("<26xHH")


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
    read: Callable[[str], Array | StoredArray],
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
    rest = [key for key in keys if key not in others]
    found = {s: key for s in _SPLITS if (key := _find(rest, (guarded, *_ROW_KEYS), s))}
    # Failing that, a split's rows may have no other name than the split's own.
    found = found or {s: key for s in _SPLITS if (key := _find(rest, [""], s))}
    if guarded in rest:
        found[""] = guarded
    elif not found:
        unknown = [key for key in rest if key.lower() not in _LABEL_KEYS]
        if len(unknown) != 1:
            raise InputError(
                f"{where} has no array named x (it has: {listed}); "
                "save the rows with numpy.savez(path, x=rows)"
            )
        found = {"": unknown[0]}
    sizes = {split: sum(read(key).shape[:1]) for split, key in found.items()}
    chosen, notes = choose_splits(sizes, selection)
    parts = {split or found[split]: read(found[split]) for split in chosen}
    rest = [key for key in rest if key not in found.values()]
    if selection.labels is None:
        label_keys = [_find(rest, _LABEL_KEYS, split) for split in chosen]
    else:
        label_keys = [_find(rest, [str(selection.labels)], split) for split in chosen]
        if not any(label_keys):
            raise InputError(f"--labels names no array of {where} (it has: {listed})")
    ys = [read(key)[...] if key and labels else None for key in label_keys]
    return ArraySource(
        JoinedArray(parts) if len(parts) > 1 else next(iter(parts.values())),
        _joined_labels(ys, [sizes[split] for split in chosen]),
        {name: read(name) for name in others},
        notes=notes,
        skipped={
            f"the array {key}": f"only {', '.join(found.values())} was taken for rows"
            for key in rest
            if key not in label_keys and _may_hold_rows(key)
        },
    )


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


def _may_hold_rows(key: str) -> bool:
    """As x_adv and images2 may, but not image_ids."""
    words = set(re.findall("[a-z]+", key.lower()))
    return not words.isdisjoint(_ROW_KEYS) and words.isdisjoint({*_LABEL_KEYS, *_ABOUT_ROWS})


def _find(keys: list[str], usual: Sequence[str], split: str) -> str | None:
    plain = {_plain(key): key for key in keys}
    names = map(_plain, usual)
    spellings = (spelling for name in names for spelling in (name + split, split + name))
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
