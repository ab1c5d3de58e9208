"""What a reader is asked, and what it returns: DATA before it is converted for a model."""

import struct
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from lzma import LZMAError
from pathlib import Path
from posixpath import dirname
from tarfile import TarError
from tokenize import TokenError
from types import EllipsisType
from typing import IO, Any, Protocol
from zipfile import BadZipFile

import numpy as np

from ....detector.errors import InputError
from ....detector.files import FileGroup
from ....detector.tensors import Array
from ...modalities import Modality, modality_of_files
from ..splits import EVERY_ROW, Selection, choose_splits

MAX_ROWS = 20_000_000
"""Of a table, or of the shards of a data set. Each row's name and label are held in memory."""

DAMAGE = (
    *(BadZipFile, zlib.error, struct.error, EOFError, RuntimeError, TokenError, ValueError),
    *(LZMAError, TarError),
)
"""What NumPy, Arrow and the standard library raise on a file that is damaged or cut short."""


class RowArray(Protocol):
    """Anything that gives an array when it is indexed by rows."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Array | slice | EllipsisType, /) -> Array: ...


class CleanCopy(Protocol):
    """Writes the data, or the list of its labels, in its own form but without some rows."""

    def takes(self, target: Path) -> bool:
        """Whether the target's name suits that form."""

    def wanted(self) -> str:
        """Which names do, for messages."""

    def write(self, files: FileGroup, target: Path, dropped: Collection[str]) -> str:
        """`dropped` has the rows' names. Returns a sentence on how to use the copy."""


def require_few_rows(count: int, where: object) -> None:
    if count > MAX_ROWS:
        raise InputError(
            f"{where} has {count:,} rows or more, and the limit is {MAX_ROWS:,}; give a sample"
        )


@dataclass(frozen=True)
class ReadRequest:
    """What a command wants from a reader."""

    inputs: Sequence[str]
    """The names of the model's inputs, the guarded one first."""
    selection: Selection = EVERY_ROW
    labels: bool = False
    """Whether the labels are needed. If they are not, a fault in them must not stop the command."""
    takes_table: bool = False
    """Whether the model's rows can only be a table's."""
    columns: Sequence[str] = ()
    """Those that the user or the bundle names."""

    def refuse_selection(self) -> None:
        """Refuse `--split` and `--labels`, for a form of data in which they mean nothing."""
        choose_splits({"": 0}, self.selection)
        if self.selection.labels is not None:
            raise InputError("this form of data has no choice of labels; omit --labels")


@dataclass(frozen=True, kw_only=True)
class Source:
    """The base of every reader's result, with what it tells the user besides the rows."""

    notes: Sequence[str] = ()
    """The choices that the reader made, such as the splits that it read."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """Entries that may hold rows but cannot be read, each with the reason."""
    documents: Mapping[str, str] = field(default_factory=dict)
    """The same for entries that hold no rows, such as a licence."""
    label_doubt: str = ""
    """Why there are no labels, if they could be read in two ways."""
    class_order: Sequence[str] = ()
    """The labels in the order in which the data set numbers them, if it does."""
    clean_copy: CleanCopy | None = None


@dataclass(frozen=True)
class ArraySource(Source):
    """Data whose rows lie along the first axis of an array."""

    x: RowArray
    labels: Array | None = None
    others: Mapping[str, RowArray] = field(default_factory=dict)
    """The model's other inputs, by name."""
    unread_rows: int = 0
    """The number of rows in the arrays that were skipped."""
    numbers: Array | None = None
    """Each row's number in its table, if some of the table's rows were not read."""
    description: str = ""


@dataclass(frozen=True)
class TableChunk:
    """Some rows of some of a table's columns. Text is in arrays of objects."""

    columns: list[Array]
    rows: int
    place_of: Callable[[int], str]
    """Where a user finds one of these rows, such as "line 7 of a.csv"."""


@dataclass(frozen=True)
class TableSource(Source):
    """A table whose columns have yet to be matched to a model's inputs."""

    where: str
    header: Sequence[str]
    """The columns' names, each of which is "" if there is no header."""
    chunks: Callable[[Sequence[int]], Iterator[TableChunk]]
    """Reads the columns at these places."""
    numbers: Callable[[Array], Array]
    """Turns a column of text into float64, with NaN for a cell that holds no number."""
    splits: Sequence[tuple[str, int]] = ()
    """The split and the length of each run of rows, if the files' names give any."""
    labels: Array | None = None
    """If they were given beside the table."""
    class_names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each column of class numbers that has them, the names of the classes."""


@dataclass(frozen=True)
class FileSource(Source):
    """Data with one image or sound file for each row."""

    names: Sequence[str]
    open: Callable[[str], IO[bytes]]
    """Opens the file with this name."""
    labels: Sequence[str] | None = None
    """One for each file; "" where it has none."""
    locate: Callable[[str], Path] | None = None
    """Gives the path of the file with this name, if the files lie on disk."""
    kind: type[Modality] | None = None
    """Of the files, if their names have no suffixes."""

    @property
    def modality(self) -> type[Modality]:
        return self.kind or modality_of_files(self.names)

    def selected(self, splits: Sequence[str], selection: Selection) -> "FileSource":
        """Keep the files that `selection` asks for. `splits` has each file's split."""
        chosen, notes = choose_splits(Counter(splits), selection)
        wanted = set(chosen)
        rows = [row for row, split in enumerate(splits) if split in wanted]
        names = [self.names[row] for row in rows]
        labels = [self.labels[row] for row in rows] if self.labels else []
        unread_folders = set(map(dirname, self.names)) - set(map(dirname, names))
        return replace(
            self,
            names=names,
            labels=labels if any(labels) else None,
            notes=[*notes, *self.notes],
            skipped={k: why for k, why in self.skipped.items() if dirname(k) not in unread_folders},
        )


@dataclass(frozen=True)
class QuarantineSource(Source):
    """A sidecar's quarantine for one model, with an .npz file for each row."""

    folder: Path
    names: Sequence[str]
    labels: None = None
