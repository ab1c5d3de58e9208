"""DATA as a study reads it: streamed whole, or as a seeded sample in memory."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....detector.errors import InputError
from ....detector.tensors import Array, fit_to
from ....toolkit.data.dataset import Dataset
from ....toolkit.data.domain import Domain
from ....toolkit.data.labels import UNKNOWN, Labels
from .cache import digest_of
from .ranges import domain_of

MAX_SAMPLE_BYTES = 2**31

_ROWS_FOR_THE_RANGE, _ROWS_PER_BATCH = 256, 1024


@dataclass(frozen=True)
class LabelledSample:
    """Some rows of a data set in memory, with their classes and the range of their values."""

    x: Array
    y: Array
    numbers: Array
    """Each row's number in the data set."""
    domain: Domain

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: slice | Array) -> "LabelledSample":
        return LabelledSample(self.x[rows], self.y[rows], self.numbers[rows], self.domain)

    def __add__(self, other: "LabelledSample") -> "LabelledSample":
        pairs = (self.x, other.x), (self.y, other.y), (self.numbers, other.numbers)
        x, y, numbers = map(np.concatenate, pairs)
        return LabelledSample(x, y, numbers, self.domain)

    @cached_property
    def digest(self) -> str:
        return digest_of([self.x, self.y, self.domain])


class LabelledDataset:
    """A data set and its labels. Rows of another size, such as clips, are tiled or cropped."""

    def __init__(self, data: Dataset, labels: Labels, shape: tuple[int, ...]) -> None:
        self.data, self.labels, self._shape = data, labels, shape
        self.labelled = bool((labels.indices != UNKNOWN).any())

    def stream(self, order: Array | None = None) -> Iterator[tuple[Array, Array]]:
        """Yield the readable rows in batches, each as the rows' numbers and their values."""
        for numbers, batch in self.data.scan(order, limit=_ROWS_PER_BATCH):
            yield numbers, fit_to(batch.x, self._shape)

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256()
        for numbers, x in self.stream():
            digest.update(numbers.tobytes())
            digest.update(np.ascontiguousarray(x).data)
        return digest.hexdigest()

    def sample(self, count: int, rng: np.random.Generator) -> LabelledSample:
        """Up to `count` random labelled rows. If the data has no labels, every `y` is UNKNOWN."""
        order = rng.permutation(len(self.data))
        if self.labelled:
            order = order[self.labels.indices[order] != UNKNOWN]
        row_bytes = 4 * int(np.prod(self._shape))
        if min(count, len(order)) * row_bytes > MAX_SAMPLE_BYTES:
            raise InputError(
                f"{min(count, len(order)):,} rows would take more than the "
                f"{MAX_SAMPLE_BYTES // 2**30} GiB that a study holds in memory; lower rows to "
                f"{MAX_SAMPLE_BYTES // row_bytes:,} or fewer"
            )
        # A small sample would give a poor range, so more rows are read than are returned.
        wanted = max(count, min(_ROWS_FOR_THE_RANGE, MAX_SAMPLE_BYTES // row_bytes))
        parts: list[tuple[Array, Array]] = []
        while len(order) and (missing := wanted - sum(len(x) for _, x in parts)):
            parts += self.stream(order[:missing])
            order = order[missing:]
        if not parts:
            raise InputError(f"no labelled row can be read. {self.data.skipped_text()}")
        numbers, x = map(np.concatenate, zip(*parts, strict=True))
        domain = domain_of(x, self.data)
        return LabelledSample(x, self.labels.indices[numbers].astype(np.int64), numbers, domain)[
            :count
        ]
