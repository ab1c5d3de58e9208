"""An array that stays on disk until rows of it are asked for."""

import tempfile
import weakref
from dataclasses import dataclass
from math import prod
from pathlib import Path
from types import EllipsisType
from typing import IO, Any

import numpy as np

from ....detector.errors import InputError
from ....detector.tensors import Array

MAX_UNPACKED_BYTES = 16 * 2**30
"""For anything compressed, and for a zip of files."""

_CHUNK_BYTES = 2**20
_WIDEST_SPAN_BYTES, _SCATTERED_ROWS = 2**25, 16


@dataclass(frozen=True)
class StoredArray:
    file: "Path | Unpacked"
    offset: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    fortran: bool = False
    gap: int = 0
    """Bytes before each row that are no part of it."""

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def end(self) -> int:
        return self.offset + prod(self.shape) * self.dtype.itemsize

    def __getitem__(self, rows: Array | slice | EllipsisType) -> Array:
        if not isinstance(rows, np.ndarray) or not self._scattered(rows):
            return self._read(rows)
        # Linux may map up to 2 MiB around each row that is touched, so few share a map.
        parts = np.split(rows, range(_SCATTERED_ROWS, len(rows), _SCATTERED_ROWS))
        return np.concatenate([self._read(part) for part in parts], dtype=self.dtype)

    def _scattered(self, rows: Array) -> bool:
        if self.fortran or rows.dtype == bool or rows.ndim != 1 or len(rows) <= _SCATTERED_ROWS:
            return False
        between = int(np.ptp(rows)) - len(rows)
        return between * prod(self.shape[1:]) * self.dtype.itemsize > _WIDEST_SPAN_BYTES

    def _read(self, rows: Array | slice | EllipsisType) -> Array:
        # A map that stayed open would keep every page that was ever read in memory.
        file = self.file if isinstance(self.file, Path) else self.file.stream
        if self.gap:
            record = np.dtype([("gap", f"V{self.gap}"), ("row", self.dtype, self.shape[1:])])
            return np.array(np.memmap(file, record, "r", self.offset, len(self))["row"][rows])
        if not prod(self.shape):
            return np.empty(self.shape, self.dtype)[rows]
        order: Any = "F" if self.fortran else "C"
        return np.array(np.memmap(file, self.dtype, "r", self.offset, self.shape, order)[rows])


class Unpacked:
    """A compressed stream's bytes in a temporary file, where rows can be read in any order."""

    def __init__(self, packed: IO[bytes], path: Path) -> None:
        self.stream = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self.stream.close)
        self.size = 0
        while chunk := packed.read(_CHUNK_BYTES):
            self.size += len(chunk)
            require_unpacked_size(self.size, path)
            self.stream.write(chunk)
        self.stream.seek(0)


def read_to_end(stream: IO[bytes]) -> None:
    """A zip member's checksum is tested only once all of it has been read."""
    while stream.read(_CHUNK_BYTES):
        pass


def require_unpacked_size(size: int, path: Path) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} unpacks to {size / 2**30:.1f} GiB or more, and the limit is "
            f"{MAX_UNPACKED_BYTES / 2**30:g} GiB; unpack it yourself, or take a sample"
        )
