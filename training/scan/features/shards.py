"""The features of the whole set, on disk.

Rows are assigned to shards class by class, and in random order within a class. So a class lies in
neighbouring shards, and its first rows are a fair sample of it.
"""

import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ....detector.errors import InputError
from ....detector.files import atomic_write
from ....detector.tensors import Array
from ....toolkit.data.labels import UNKNOWN
from ....toolkit.progress import Progress
from ..clustering.population import MOST_ROWS
from ..probed_set import ProbedSet
from .extraction import Shard
from .vectors import RowFeatures

Extract = Callable[[Sequence[Array], Collection[str]], Iterable[tuple[int, Shard]]]
"""Takes each shard's rows and the keys on disk. Yields the shards by number, in any order."""

_MOST_ROWS, _MOST_VALUES = 1024, 2**23
_MOST_ENCODED = 256
"""The encoder is slow, so with it a shard is smaller, and progress shows every few seconds."""
_MOST_SAMPLED = 6000
"""A class is split on a sample of this size. Then all of its rows are scored."""
_PATTERN = f"shard-{'[0-9a-f]' * 32}.npz"


@dataclass(frozen=True)
class Shards:
    """The files that hold the features of a whole set."""

    paths: Sequence[Path]
    spans: Array
    """[shards, 2]: the first and the last class in each."""
    classes: Array
    """The class of every row of the data."""
    reused: int
    """How many shards an earlier scan had left."""
    left_out: Array | None = None
    """A mask of the data's rows that are not given out."""

    def __iter__(self) -> Iterator[RowFeatures]:
        return map(self._load, self.paths)

    def without(self, rows: Array) -> "Shards":
        return replace(self, left_out=rows)

    def blank_scores(self) -> Array:
        """0 for each row that has features, and NaN for the rest."""
        scores = np.full(len(self.classes), np.nan, np.float32)
        for path in self.paths:
            with np.load(path) as archive:
                scores[archive["rows"]] = 0
        return scores

    def of_class(self, index: int) -> Iterator[RowFeatures]:
        for number in np.flatnonzero((self.spans[:, 0] <= index) & (index <= self.spans[:, 1])):
            part = self._load(self.paths[int(number)])
            if len(own := part[self.classes[part.rows] == index]):
                yield own

    def sample(self, index: int, most: int = _MOST_SAMPLED) -> RowFeatures:
        """Rows of one class, in random order."""
        parts, room = [], most
        for part in self.of_class(index):
            parts.append(part[:room])
            if (room := room - len(part)) <= 0:
                break
        return RowFeatures.join(parts)

    def even_sample(self, counts: Array, seed: int) -> RowFeatures:
        """All of the small classes, and equal parts of the large, in random order.

        `counts` has each class's rows.
        """
        caps = np.arange(1, MOST_ROWS + 1)
        totals = sum(np.minimum(count, caps) for count in counts)
        most = max(int(np.searchsorted(totals, MOST_ROWS, side="right")), 1)
        sample = RowFeatures.join(
            [self.sample(int(index), most) for index in np.flatnonzero(counts)]
        )
        return sample[np.random.default_rng(seed).permutation(len(sample))]

    def _load(self, path: Path) -> RowFeatures:
        part = RowFeatures.load(path)
        return part if self.left_out is None else part[~self.left_out[part.rows]]


def write_shards(
    probed: ProbedSet, extract: Extract, work: Path, seed: int, progress: Progress
) -> Shards:
    classes = probed.labels.indices
    order = np.random.default_rng(seed).permutation(np.flatnonzero(classes != UNKNOWN))
    order = order[np.argsort(classes[order], kind="stable")]
    most = _MOST_ENCODED if probed.encoding.whole else _MOST_ROWS
    step = min(max(_MOST_VALUES // probed.row_values, 1), most)
    plan = np.split(order, range(step, len(order), step))
    on_disk = {path.stem.removeprefix("shard-"): path for path in work.glob(_PATTERN)}
    known = {key for key, path in on_disk.items() if _is_whole(path)}
    paths, reused = {}, 0
    progress("Probing the rows", 0, len(plan))
    for done, (number, shard) in enumerate(extract(plan, known), start=1):
        probed.data.skipped |= shard.skipped
        if shard.key:
            paths[number] = work / f"shard-{shard.key}.npz"
            reused += shard.features is None
        if shard.features is not None:
            with atomic_write(paths[number]) as file:
                shard.features.save(file)
        progress("Probing the rows", done, len(plan))
    for stale in set(on_disk.values()) - set(paths.values()):
        stale.unlink()
    if not (numbers := sorted(paths)):
        raise InputError(f"none of the labelled files can be read. {probed.data.skipped_text()}")
    spans = np.array([classes[plan[number][[0, -1]]] for number in numbers]).reshape(-1, 2)
    return Shards([paths[number] for number in numbers], spans, classes, reused)


def _is_whole(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (OSError, zipfile.BadZipFile, EOFError, RuntimeError, ValueError):
        return False
