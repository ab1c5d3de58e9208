"""What the readers return: DATA as it lies, before it is converted for a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from ...detector.tensors import Array
from .stored import StoredArray

Rows = Array | StoredArray


@dataclass(frozen=True)
class ArraySource:
    x: Rows
    labels: Array | None = None
    others: Mapping[str, Rows] = field(default_factory=dict)
    """The model's other inputs, by name."""
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class FileSource:
    names: Sequence[str]
    open: Callable[[int], IO[bytes]]
    """Opens the file with this number."""
    labels: Sequence[str] | None = None
    """One for each file; "" where it has none."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """Entries that cannot be rows, each with the reason."""
    locate: Callable[[int], Path] | None = None
    """Where the file with this number lies, if it is one on disk."""


@dataclass(frozen=True)
class QuarantineSource:
    folder: Path
    names: Sequence[str]
    labels: None = None


class UnreadableError(Exception):
    """One file cannot be used. The rest can."""
