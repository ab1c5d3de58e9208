"""Read the binary formats that MNIST (IDX) and CIFAR are published in."""

import gzip
import re
import struct
from pathlib import Path
from typing import IO, cast

import numpy as np

from ....detector.errors import InputError
from .sources import ArraySource
from .stored_array import StoredArray, Unpacked

GZIP_MAGIC = b"\x1f\x8b"

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_CIFAR_PIXELS = 3 * 32 * 32


def is_idx(start: bytes) -> bool:
    return len(start) >= 4 and start[:2] == b"\0\0" and start[2] in _IDX_TYPES and 0 < start[3] < 5


def read_idx(path: Path, *, labels: bool) -> ArraySource:
    """The labels are in the file beside it whose name has `labels` for `images`."""
    x = _idx_array(path)
    if len(x.shape) == 1:
        raise InputError(
            f"{path} holds labels; give the images file, and these are found beside it"
        )
    name = re.sub(r"idx\d", "idx1", path.name.removesuffix(".gz").replace("images", "labels"))
    beside = [path.with_name(name + suffix) for suffix in ("", ".gz")]
    found = [file for file in beside if labels and "labels" in name and file.is_file()]
    return ArraySource(x, _idx_array(found[0])[:] if found else None)


def read_cifar(path: Path) -> ArraySource:
    """A record is one label byte for CIFAR-10, or two for CIFAR-100, and then the pixels."""
    size = path.stat().st_size
    widths = [width for width in (1, 2) if size and not size % (width + _CIFAR_PIXELS)]
    if not widths:
        raise InputError(
            f"{path} is not a CIFAR batch, or is cut short: its {size:,} bytes are no whole "
            "number of records"
        )
    width, count = widths[0], size // (widths[0] + _CIFAR_PIXELS)
    records = StoredArray(path, 0, np.dtype("u1"), (count, width + _CIFAR_PIXELS))
    labels = [records[i : i + 1024][:, width - 1].copy() for i in range(0, count, 1024)]
    pixels = StoredArray(path, 0, np.dtype("u1"), (count, 3, 32, 32), gap=width)
    return ArraySource(pixels, np.concatenate(labels))


def _idx_array(path: Path) -> StoredArray:
    with path.open("rb") as stream:
        if stream.read(len(GZIP_MAGIC)) != GZIP_MAGIC:
            return _locate(stream, path, path.stat().st_size)
    with gzip.open(path) as packed:
        if not is_idx(packed.peek(4)):
            raise InputError(f"{path} is compressed, and is no IDX file; unpack it first")
        copy = Unpacked(cast(IO[bytes], packed), path)
    return _locate(copy.stream, copy, copy.size)


def _locate(stream: IO[bytes], file: Path | Unpacked, size: int) -> StoredArray:
    stream.seek(0)
    start = stream.read(4)
    if not is_idx(start):
        raise ValueError("an IDX header is missing")
    shape = struct.unpack(f">{start[3]}I", stream.read(4 * start[3]))
    array = StoredArray(file, stream.tell(), np.dtype(_IDX_TYPES[start[2]]), shape)
    if array.end > size:
        raise EOFError("the array ends early")
    return array
