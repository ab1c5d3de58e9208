"""DATA as rows that a model takes, read a few at a time."""

import copy
import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from ...detector.batch import Batch
from ...detector.errors import InputError, UnreadableError
from ...detector.preprocessing.columns import column_names
from ...detector.preprocessing.options import Preprocessing
from ...detector.preprocessing.resizing import Framing, client_framings
from ...detector.tensors import TEXT, Array, TensorSpec, fit_to
from ..lists import first_few
from ..modalities import Modality, Pictures
from .array_rows import ArrayRows
from .domain import Domain
from .file_rows import FileRows
from .masks import with_masks
from .readers.formats import Data, list_data, require_rows
from .readers.quarantine import QuarantineRows, as_quarantine
from .readers.sources import ArraySource, FileSource, QuarantineSource
from .row_cache import RowCache
from .splits import EVERY_ROW, Selection

_VALUES_PER_BATCH = 2**20
_ROWS_PER_BATCH = 256
_FILES_TO_NAME = 10
_CHANGED = "the data changed while it was being read"


def open_dataset(
    data: Data,
    inputs: Sequence[TensorSpec],
    preprocessing: Preprocessing,
    selection: Selection = EVERY_ROW,
    *,
    labels: bool = False,
) -> "Dataset":
    source, preprocessing = list_data(data, inputs, preprocessing, selection, labels=labels)
    quarantine = None
    if (
        isinstance(source, FileSource)
        and isinstance(data, str | os.PathLike)
        and Path(data).is_dir()
    ):
        quarantine = as_quarantine(Path(data), source, clean=selection.purpose == "held out")
    dataset = Dataset(quarantine or require_rows(source, data, inputs), inputs, preprocessing)
    if labels and source.label_doubt:
        dataset.cautions.append(f"The labels were not used. {source.label_doubt}")
    return dataset


class Dataset:
    """A user's data, converted for one model.

    Rows are numbered from 0. A file that cannot be read keeps its number, and is never given out.
    """

    def __init__(
        self,
        source: ArraySource | FileSource | QuarantineSource,
        inputs: Sequence[TensorSpec],
        preprocessing: Preprocessing,
    ) -> None:
        self._source, self.inputs = source, inputs
        self.is_quarantine = isinstance(source, QuarantineSource)
        self._rows: ArrayRows | FileRows | QuarantineRows
        self.skipped = {**source.skipped, **source.documents}
        """Each file that was left out so far, with the reason."""
        self.notes = list(source.notes)
        """The choices that were made for the user, to be shown with the result."""
        self.cautions: list[str] = []
        """The guesses that the user should check."""
        if isinstance(source, ArraySource):
            self._rows = ArrayRows(source, inputs, preprocessing)
        elif isinstance(source, QuarantineSource):
            self._rows = QuarantineRows(source, inputs, preprocessing)
        else:
            self._rows = FileRows(source, inputs[0], preprocessing)
            self.cautions = self._rows.cautions
        self.labels = None if source.labels is None else np.asarray(source.labels)
        self.label_doubt, self.class_order = source.label_doubt, source.class_order
        self.clean_copy = source.clean_copy
        self.preprocessing = self._rows.preprocessing
        self.guessed_rate = self.preprocessing.sample_rate != preprocessing.sample_rate
        self.modality: type[Modality] | None = self._rows.modality
        """The one that decodes the rows. None for arrays that keep their values."""
        self.is_pixels = self.modality is Pictures
        self.name = self._rows.name
        self.has_names = not isinstance(self._rows, ArrayRows) or self._rows.has_names
        """If not, a row's name is its number."""
        self.fewest_values = 0
        """A clip with fewer samples is too short for the model, and is left out."""
        self._framings: Sequence[Framing] = [Framing.of(self.preprocessing)]

    @property
    def description(self) -> str:
        return self._rows.describe()

    @property
    def resizes(self) -> bool:
        """Whether the rows are pictures that must be brought to the model's size."""
        return self._rows.resizes

    @property
    def client_framings(self) -> list[Framing]:
        """The ways in which clients may resize these rows. The conversion's own comes first."""
        own = Framing.of(self.preprocessing)
        return client_framings(own) if self.resizes else [own]

    @property
    def lost(self) -> dict[str, str]:
        """The files that were left out so far, without those that hold no rows."""
        return {k: why for k, why in self.skipped.items() if k not in self._source.documents}

    @property
    def unlisted_rows(self) -> int:
        """How many rows the reader saw but could not list, such as files of an unknown kind."""
        source = self._source
        return source.unread_rows if isinstance(source, ArraySource) else len(source.skipped)

    def __len__(self) -> int:
        return len(self._rows)

    def column_names(self, width: int) -> list[str]:
        """Of a table's guarded columns. Where nothing names them, they are numbered from 0."""
        names = column_names(self.inputs, self.preprocessing.columns)
        return list(names[:width]) or [f"{self.inputs[0].name}[{i}]" for i in range(width)]

    def digests(self, batch: Batch) -> Array:
        """A hash of each row. Two rows of a table differ if their categories do."""
        guarded, *rest = self.inputs
        whole = bool(guarded.parts) or any(spec.dtype == TEXT for spec in rest)
        return _hashed(batch.row_bytes(whole=whole))

    def path(self, row: int) -> Path | None:
        """Of a row that is a file on disk."""
        locate = self._source.locate if isinstance(self._source, FileSource) else None
        return locate(self.name(row)) if locate else None

    def original(self, row: int) -> Image.Image | None:
        """A row that `scan` has given before, in RGB and at its own size, if it is 8-bit pixels."""
        if not self.is_pixels or isinstance(self._rows, QuarantineRows):
            return None
        try:
            return self._rows.original(row)
        except UnreadableError as error:
            raise InputError(f"{_CHANGED}: {self.name(row)}: {error}") from error

    def cache_pictures(self, folder: Path) -> None:
        """From now on, keep decoded image files in a temporary file of this folder."""
        if self.is_pixels and isinstance(self._rows, FileRows):
            self._rows.cache = RowCache(folder)

    def framed(self, framings: Sequence[Framing]) -> "Dataset":
        """The same rows, which take these framings in turn."""
        view = copy.copy(self)
        view._framings = framings
        return view

    def converted(self, preprocessing: Preprocessing) -> "Dataset":
        return Dataset(self._source, self.inputs, preprocessing)

    def scan(
        self, rows: Array | None = None, *, limit: int = _ROWS_PER_BATCH
    ) -> Iterator[tuple[Array, Batch]]:
        """The readable ones of these rows, or of all, in order, with their numbers."""
        wanted = np.arange(len(self)) if rows is None else rows
        if isinstance(self._rows, ArrayRows):
            step = max(min(_VALUES_PER_BATCH // self._rows.step, limit), 1)
            for start in range(0, len(wanted), step):
                part = wanted[start : start + step]
                framings = list(map(self._framing, part.tolist()))
                yield part, with_masks(self._rows.read(part, framings), self.inputs)
        else:
            yield from self._scan_files(self._rows, wanted, limit, whole=len(wanted) == len(self))

    def batches(self, rows: Array, *, limit: int = _ROWS_PER_BATCH) -> Iterator[Batch]:
        """Rows that `scan` has given before."""
        done = 0
        for _, batch in self.scan(rows, limit=limit):
            done += len(batch)
            yield batch
        if done < len(rows):
            raise InputError(f"{_CHANGED}: {self.skipped_text()}")

    def sample(self, rows: Array) -> Batch:
        """A few rows in one batch. Clips are tiled or cropped to the first one's length."""
        parts = list(self.batches(rows))
        shape = parts[0].x.shape[1:]
        if any(part.x.shape[1:] != shape for part in parts):
            parts = [with_masks(Batch(fit_to(part.x, shape)), self.inputs) for part in parts]
        return Batch.join(parts)

    def domain(self, rows: Array) -> Domain:
        return Domain.of((batch.x for batch in self.batches(rows)), self.modality)

    def skipped_text(self) -> str:
        named = [f"{name}: {why}" for name, why in self.skipped.items()]
        return first_few(named, _FILES_TO_NAME, "; ")

    def warnings(self) -> list[str]:
        count = len(self.skipped)
        left_out = f"{count:,} {'file was' if count == 1 else 'files were'} left out"
        return [*self.cautions, *([f"{left_out}. {self.skipped_text()}."] if count else [])]

    def _framing(self, row: int) -> Framing:
        return self._framings[row % len(self._framings)]

    def _scan_files(
        self, files: FileRows | QuarantineRows, wanted: Array, limit: int, *, whole: bool
    ) -> Iterator[tuple[Array, Batch]]:
        held: list[tuple[int, Batch]] = []

        def release() -> tuple[Array, Batch]:
            numbers, rows = zip(*held, strict=True)
            held.clear()
            return np.array(numbers), with_masks(Batch.join(rows), self.inputs)

        given = 0
        for row in map(int, wanted):
            try:
                if isinstance(files, FileRows):
                    one = Batch(files.read(row, self._framing(row)))
                else:
                    one = files.read(row)
                x = one.x
                if x.size < self.fewest_values:
                    raise UnreadableError(
                        f"{x.size} samples, and the model needs {self.fewest_values}"
                    )
            except UnreadableError as error:
                self.skipped[self.name(row)] = str(error)
                continue
            if held and one.form != held[0][1].form:
                yield release()
            held.append((row, one))
            given += 1
            if len(held) >= min(_VALUES_PER_BATCH // x.size, limit):
                yield release()
        if held:
            yield release()
        if whole and not given:
            raise InputError(f"none of the files can be read. {self.skipped_text()}")


def digests(x: Array) -> Array:
    """A 64-bit hash of each row."""
    return _hashed(Batch(x).row_bytes())


def _hashed(rows: Iterable[bytes]) -> Array:
    hashes = (hashlib.blake2b(row, digest_size=8).digest() for row in rows)
    return np.frombuffer(b"".join(hashes), "<u8")


class Distinct:
    """Remembers rows by their digests, to tell a copy from a new one."""

    def __init__(self) -> None:
        self._seen: set[int] = set()

    def new(self, row_digests: Array) -> Array:
        fresh = []
        for digest in row_digests.tolist():
            fresh.append(digest not in self._seen)
            self._seen.add(digest)
        return np.array(fresh)
