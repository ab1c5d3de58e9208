"""Read .npy and .npz files. Unlike `numpy.load`, this leaves the arrays of an .npz on disk."""

import struct
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from numpy.lib import format as npy

from ....detector.errors import InputError
from .named_arrays import pick_arrays
from .sources import ArraySource, ReadRequest
from .stored_array import CHUNK_BYTES, StoredArray, UnpackedFile, require_unpacked_size

_LOCAL_HEADER = struct.Struct("<26xHH")
"""The header of a zip member, which ends with the lengths of two fields that follow it."""


def read_npy(path: Path, request: ReadRequest) -> ArraySource:
    request.refuse_selection()
    with path.open("rb") as stream:
        return ArraySource(_parse_header(stream, path, 0, str(path)).ending_by(path.stat().st_size))


def read_npz(path: Path, request: ReadRequest) -> ArraySource:
    with open_npz(path) as (keys, read):
        return pick_arrays(keys, read, str(path), request)


@contextmanager
def open_npz(path: Path) -> Iterator[tuple[list[str], Callable[[str], StoredArray]]]:
    """Give the names of the arrays, and a function that opens the one with a given name."""
    with zipfile.ZipFile(path) as archive:

        def read(key: str) -> StoredArray:
            entry, where = archive.getinfo(f"{key}.npy"), f"'{key}' in {path}"
            with archive.open(entry) as stream:
                if entry.compress_type != zipfile.ZIP_STORED:
                    require_unpacked_size(entry.file_size, path)
                    copy = UnpackedFile(stream, path)
                    return _parse_header(copy.stream, copy, 0, where).ending_by(copy.size)
                start = _start_of(entry, path)
                array = _parse_header(stream, path, start, where).ending_by(start + entry.file_size)
                while stream.read(CHUNK_BYTES):  # zipfile tests the checksum at the member's end.
                    pass
                return array

        yield [name[:-4] for name in archive.namelist() if name.endswith(".npy")], read


def _parse_header(
    stream: IO[bytes], file: Path | UnpackedFile, start: int, where: str
) -> StoredArray:
    """`stream` stands at an .npy header, which lies at the byte `start` of `file`."""
    first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError(
            f"{where} holds pickled Python objects, which nccr never loads; "
            "save plain arrays of numbers or text, as astype(str) gives"
        )
    return StoredArray(file, start + stream.tell(), dtype, shape, "F" if fortran else "C")


def _start_of(entry: zipfile.ZipInfo, path: Path) -> int:
    with path.open("rb") as file:
        file.seek(entry.header_offset)
        name, extra = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
    return int(entry.header_offset + _LOCAL_HEADER.size + name + extra)
