"""Read IDX, the format that MNIST is published in, gzipped or not."""

import gzip
import re
import struct
from pathlib import Path
from typing import IO, cast

import numpy as np

from ....detector.errors import InputError
from .sources import ArraySource, ReadRequest
from .stored_array import StoredArray, UnpackedFile

_DTYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
IDX_MAGIC = tuple(bytes([0, 0, dtype, axes]) for dtype in _DTYPES for axes in range(1, 5))
GZIP_MAGIC = b"\x1f\x8b"


def read_idx(path: Path, request: ReadRequest) -> ArraySource:
    """The labels are in the file beside it whose name has `labels` for `images`."""
    request.refuse_selection()
    x = _idx_array(path)
    if len(x.shape) == 1:
        raise InputError(
            f"{path} holds labels; give the images file, and these are found beside it"
        )
    name = re.sub(r"idx\d", "idx1", path.name.removesuffix(".gz").replace("images", "labels"))
    beside = [path.with_name(name + suffix) for suffix in ("", ".gz")]
    found = [file for file in beside if request.labels and "labels" in name and file.is_file()]
    return ArraySource(x, _idx_array(found[0])[:] if found else None)


def _idx_array(path: Path) -> StoredArray:
    with path.open("rb") as stream:
        if not stream.peek().startswith(GZIP_MAGIC):
            return _parse_header(stream, path).ending_by(path.stat().st_size)
    with gzip.open(path) as packed:
        if not packed.peek(4).startswith(IDX_MAGIC):
            raise InputError(f"{path} is compressed, and is no IDX file; unpack it first")
        copy = UnpackedFile(cast(IO[bytes], packed), path)
    return _parse_header(copy.stream, copy).ending_by(copy.size)


def _parse_header(stream: IO[bytes], file: Path | UnpackedFile) -> StoredArray:
    if (magic := stream.read(4)) not in IDX_MAGIC:
        raise ValueError("an IDX header is missing")
    _, _, dtype, axes = magic
    shape = struct.unpack(f">{axes}I", stream.read(4 * axes))
    return StoredArray(file, stream.tell(), np.dtype(_DTYPES[dtype]), shape)
