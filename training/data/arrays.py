"""Read DATA from NumPy files and from arrays in memory. Nothing is ever unpickled."""

import re
import struct
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from ...detector.errors import InputError
from .masks import is_mask
from .sources import ArraySource, Rows
from .stored import StoredArray, Unpacked, read_to_end, require_unpacked_size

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
# Rows that the model was not trained on come first.
_SPLITS = ("", "test", "val", "valid", "validation", "train")
_LOCAL_HEADER = struct.Struct("<26xHH")


def read_npy(path: Path) -> StoredArray:
    with path.open("rb") as stream:
        return _locate(stream, path, 0, path.stat().st_size, str(path))


def read_npz(path: Path, inputs: Sequence[str], *, labels: bool) -> ArraySource:
    with open_arrays(path) as (keys, read):
        return pick_arrays(keys, read, inputs, str(path), labels=labels)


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


def read_mapping(data: Mapping[str, object], inputs: Sequence[str], *, labels: bool) -> ArraySource:
    return pick_arrays(list(data), lambda k: np.asarray(data[k]), inputs, "the data", labels=labels)


def pick_arrays(
    keys: list[str], read: Callable[[str], Rows], inputs: Sequence[str], where: str, *, labels: bool
) -> ArraySource:
    """Find the rows and the labels under their usual names, and other inputs under their own."""
    guarded, *others = inputs
    others = [name for name in others if name in keys or not is_mask(name)]
    listed = ", ".join(keys[:8])
    if missing := [name for name in others if name not in keys]:
        raise InputError(
            f"the model also takes {', '.join(missing)}, which {where} lacks (it has: {listed}); "
            "give an .npz with one array for each input, under the input's name"
        )
    rest = [key for key in keys if key not in others]
    found = [(key, split) for split in _SPLITS if (key := _find(rest, _ROW_KEYS, split))]
    if guarded in rest:
        found = [(guarded, "")]
    elif not found:
        unknown = [key for key in rest if key.lower() not in _LABEL_KEYS]
        if len(unknown) != 1:
            raise InputError(
                f"{where} has no array named x (it has: {listed}); "
                "save the rows with numpy.savez(path, x=rows)"
            )
        found = [(unknown[0], "")]
    key, split = found[0]
    label_key = _find([k for k in rest if k != key], _LABEL_KEYS, split) if labels else None
    y = read(label_key) if label_key else None
    return ArraySource(
        read(key),
        None if y is None else y[...],
        {name: read(name) for name in others},
        [f"{where} has several sets of rows, and {key} was used."] if len(found) > 1 else [],
    )


def _find(keys: list[str], usual: Sequence[str], split: str) -> str | None:
    plain = {re.sub("[_ -]", "", key.lower()): key for key in keys}
    names = (name.replace("_", "") for name in usual)
    spellings = (spelling for name in names for spelling in (name + split, split + name))
    return next((plain[spelling] for spelling in spellings if spelling in plain), None)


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
