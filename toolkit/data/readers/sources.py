"""What a reader is asked, and what it returns: DATA before it is converted for a model."""

import struct
import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from posixpath import dirname
from tokenize import TokenError
from typing import IO
from zipfile import BadZipFile

from ....detector.errors import InputError
from ....detector.tensors import Array
from ..splits import EVERY_ROW, Selection, choose_splits
from .array_views import ArrayView
from .stored_array import StoredArray

RowArray = Array | StoredArray | ArrayView
"""Anything with a `shape` and a `dtype` that gives an array when it is indexed by rows."""

DAMAGE = (BadZipFile, zlib.error, struct.error, EOFError, RuntimeError, TokenError, ValueError)
"""What NumPy and the standard library raise on a file that is damaged or cut short."""


@dataclass(frozen=True)
class ReadRequest:
    """What a command wants from a reader."""

    inputs: Sequence[str]
    """The names of the model's inputs, the guarded one first."""
    selection: Selection = EVERY_ROW
    labels: bool = False
    """Whether the labels are needed. If they are not, a fault in them must not stop the command."""

    def refuse_selection(self) -> None:
        """Refuse `--split` and `--labels`, for a form of data in which they mean nothing."""
        choose_splits({"": 0}, self.selection)
        if self.selection.labels is not None:
            raise InputError("--labels is for a folder, a zip, a list or an .npz; omit it")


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


@dataclass(frozen=True)
class ArraySource(Source):
    """Data whose rows lie along the first axis of an array."""

    x: RowArray
    labels: Array | None = None
    others: Mapping[str, RowArray] = field(default_factory=dict)
    """The model's other inputs, by name."""
    unread_rows: int = 0
    """The number of rows in the arrays that were skipped."""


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
            notes=notes,
            skipped={k: why for k, why in self.skipped.items() if dirname(k) not in unread_folders},
        )


@dataclass(frozen=True)
class QuarantineSource(Source):
    """A sidecar's quarantine for one model, with an .npz file for each row."""

    folder: Path
    names: Sequence[str]
    labels: None = None
