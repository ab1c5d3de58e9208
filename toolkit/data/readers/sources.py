"""What the readers return: DATA as it lies, before it is converted for a model."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from ....detector.tensors import Array
from ..splits import Selection, choose_splits
from .array_views import ArrayView
from .stored_array import StoredArray

Rows = Array | StoredArray | ArrayView


@dataclass(frozen=True, kw_only=True)
class Source:
    """What a reader has to say besides the rows."""

    notes: Sequence[str] = ()
    """The choices that it made, such as the splits that it read."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """Entries that may hold rows but cannot be read, each with the reason."""
    documents: Mapping[str, str] = field(default_factory=dict)
    """The same for entries that hold no rows, such as a licence."""
    label_doubt: str = ""
    """Why there are no labels, if they could be read in two ways."""


@dataclass(frozen=True)
class ArraySource(Source):
    x: Rows
    labels: Array | None = None
    others: Mapping[str, Rows] = field(default_factory=dict)
    """The model's other inputs, by name."""
    unread_rows: int = 0
    """In the arrays that were skipped."""


@dataclass(frozen=True)
class FileSource(Source):
    names: Sequence[str]
    open: Callable[[str], IO[bytes]]
    """Opens the file with this name."""
    labels: Sequence[str] | None = None
    """One for each file; "" where it has none."""
    locate: Callable[[str], Path] | None = None
    """Where the file with this name lies, if it is one on disk."""

    def selected(self, splits: Sequence[str], selection: Selection) -> "FileSource":
        """The files that `selection` asks for. `splits` has each one's split."""
        chosen, notes = choose_splits(Counter(splits), selection)
        wanted = set(chosen)
        rows = [row for row, split in enumerate(splits) if split in wanted]
        names = [self.names[row] for row in rows]
        labels = [self.labels[row] for row in rows] if self.labels else []
        unread = set(map(_folder, self.names)) - set(map(_folder, names))
        return replace(
            self,
            names=names,
            labels=labels if any(labels) else None,
            notes=notes,
            skipped={k: why for k, why in self.skipped.items() if _folder(k) not in unread},
        )


@dataclass(frozen=True)
class QuarantineSource(Source):
    folder: Path
    names: Sequence[str]
    labels: None = None


def _folder(name: str) -> str:
    return name.rpartition("/")[0]
