"""Keep decoded rows on disk, since decoding a photograph takes far longer than reading it back."""

import weakref
from collections.abc import Callable, Hashable
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from ...detector.tensors import Array

_MOST_BYTES = 2**29


class RowCache:
    """Arrays in one file of a folder. The file has no name, and goes with the cache.

    When it is full it starts again, so the rows that were read lately are the ones that it has.
    """

    def __init__(self, folder: Path) -> None:
        self._file = TemporaryFile(dir=folder)  # noqa: SIM115
        self._offsets: dict[Hashable, int] = {}
        weakref.finalize(self, self._file.close)

    def get(self, key: Hashable, make: Callable[[], Array]) -> Array:
        if key in self._offsets:
            self._file.seek(self._offsets[key])
            row: Array = np.load(self._file)
        else:
            row, offset = make(), self._file.seek(0, 2)
            if offset > _MOST_BYTES:
                self._offsets, offset = {}, self._file.truncate(self._file.seek(0))
            np.save(self._file, row)
            self._offsets[key] = offset
        return row
