"""An array that stays on disk until rows of it are asked for."""

import tempfile
import weakref
from dataclasses import dataclass
from math import prod
from pathlib import Path
from types import EllipsisType
from typing import IO, Any, Literal

import numpy as np

from ....detector.errors import InputError
from ....detector.tensors import Array

MAX_UNPACKED_BYTES = 16 * 2**30
"""The limit for anything compressed, and for a zip of files."""
CHUNK_BYTES = 2**20

# Linux may map up to 2 MiB around each row that is touched. So rows with more than this many bytes
# between them are read in small groups, each through a memory map of its own.
_WIDEST_SPAN_BYTES, _ROWS_PER_MAP = 2**25, 16


@dataclass(frozen=True)
class StoredArray:
    """An array that begins at `offset` in a file. Indexing it reads those rows alone."""

    file: "Path | UnpackedFile"
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    order: Literal["C", "F"] = "C"
    strides: tuple[int, ...] | None = None
    """As in NumPy, for an array that has other bytes between its rows."""

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Array | slice | EllipsisType) -> Array:
        if not isinstance(rows, np.ndarray) or not self._are_scattered(rows):
            return self._read(rows)
        parts = np.split(rows, range(_ROWS_PER_MAP, len(rows), _ROWS_PER_MAP))
        return np.concatenate([self._read(part) for part in parts], dtype=self.dtype)

    def ending_by(self, end: int) -> "StoredArray":
        """This array, once it is known to end at or before the byte `end`."""
        size = prod(self.shape) * self.dtype.itemsize
        if self.offset + size > end or min(self.shape, default=0) < 0:
            raise EOFError("the array ends early")
        return self

    def _are_scattered(self, rows: Array) -> bool:
        if self.order == "F" or rows.dtype == bool or rows.ndim != 1 or len(rows) <= _ROWS_PER_MAP:
            return False
        between = int(np.ptp(rows)) - len(rows)
        return between * prod(self.shape[1:]) * self.dtype.itemsize > _WIDEST_SPAN_BYTES

    def _read(self, rows: Array | slice | EllipsisType) -> Array:
        # A map that stayed open would keep every page that was ever read in memory.
        file = self.file if isinstance(self.file, Path) else self.file.stream
        raw = np.memmap(file, np.uint8, "r")
        whole = np.ndarray(self.shape, self.dtype, raw, self.offset, self.strides, self.order)
        return np.array(whole[rows])


class UnpackedFile:
    """A temporary file with a compressed stream's bytes, where rows can be read in any order."""

    def __init__(self, packed: IO[bytes] | None, path: object) -> None:
        """`path` is what messages call the data."""
        self.stream, self._path, self.size = tempfile.TemporaryFile(), path, 0  # noqa: SIM115
        weakref.finalize(self, self.stream.close)
        while packed and (chunk := packed.read(CHUNK_BYTES)):
            self.append(chunk)
        self.stream.seek(0)

    def append(self, content: bytes) -> int:
        """Returns where the content begins."""
        require_unpacked_size(self.size + len(content), self._path)
        try:
            start = self.stream.seek(self.size)
            self.stream.write(content)
            self.stream.flush()
        except OSError as error:
            raise InputError(
                f"cannot unpack {self._path} into {tempfile.gettempdir()}: {error.strerror}; "
                "set TMPDIR to a folder with more room"
            ) from error
        self.size += len(content)
        return start

    def read(self, start: int, size: int) -> bytes:
        self.stream.seek(start)
        return self.stream.read(size)


def require_unpacked_size(size: int, path: object) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to {size / 2**30:.1f} GiB or more, and the limit is "
            f"{MAX_UNPACKED_BYTES / 2**30:g} GiB; unpack it yourself, or take a sample"
        )
