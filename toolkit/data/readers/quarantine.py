"""Read a sidecar's quarantine: a folder with one file for each row."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ....detector.batch import Batch, require_names
from ....detector.errors import InputError, UnreadableError
from ....detector.preprocessing.options import Preprocessing
from ....detector.quarantined import (
    ATTACK,
    FORMAT_VERSION,
    MARK_FOLDERS,
    RECORD,
    SAMPLE_FOLDER,
    hash_of,
    is_sampled,
    model_folder_of,
    time_of,
)
from ....detector.tensors import TensorSpec, as_sent
from ..array_rows import ArrayRows
from .file_kinds import QUARANTINED, walk
from .numpy_files import open_npz
from .sources import DAMAGE, ArraySource, FileSource, QuarantineSource


def find_model_folder(root: Path, model: str = "") -> Path:
    """The quarantine of the one model that has rows in `root`, or else of the one so named."""
    if not root.is_dir():
        raise InputError(f"{root} is no folder; give the one that nccr serve --quarantine writes")
    try:
        rows = [root / name for name in walk(root, {}, 2) if time_of(name.rpartition("/")[2])]
    except OSError as error:
        raise InputError(f"cannot read {root}: {error.strerror}") from error
    return _only_model(root, rows, model) if rows else root


def _only_model(root: Path, rows: Sequence[Path], model: str = "") -> Path:
    first, *others = found = sorted({model_folder_of(row.absolute()) for row in rows})
    if others and (root / model).absolute() not in found:
        raise InputError(
            f"{root} is the quarantine of several models; give the folder of one, "
            f"such as {root / others[-1].name}"
        )
    return root / model if others else first


def row_names(folder: Path) -> list[str]:
    """The rows that lie in this very folder, oldest first. It need not exist."""
    return sorted(path.name for path in folder.glob("*.npz") if time_of(path.name))


def as_quarantine(root: Path, listing: FileSource, *, clean: bool) -> QuarantineSource | None:
    """The quarantine in `root`, if its `listing` has a sidecar's rows and no others.

    It gives the flagged rows. It gives the random sample if there are no others, or if the caller
    needs `clean` rows, and then leaves out any that were marked as attacks.
    """
    names = sorted(name for name, why in listing.skipped.items() if why == QUARANTINED)
    if listing.names or not names:
        return None
    folder = _only_model(root, [root / name for name in names])
    skipped = {name: why for name, why in listing.skipped.items() if why != QUARANTINED}
    flagged = [name for name in names if not is_sampled(name)]
    if flagged and not clean:
        home = folder if folder.is_relative_to(root.absolute()) else root.absolute()
        inside = [(root.absolute() / name).relative_to(home).as_posix() for name in flagged]
        inside.sort(key=lambda name: name.rpartition("/")[2])
        return QuarantineSource(home, inside, skipped=skipped, documents=listing.documents)
    if len(flagged) == len(names):
        raise InputError(
            f"{root} holds only flagged rows, which are no fair sample of clean traffic; have the "
            "sidecar keep one with --keep-sample. Marked rows go to fit as --reviewed"
        )
    attacks = set(map(hash_of, row_names(folder / MARK_FOLDERS[ATTACK])))
    sample = row_names(folder / SAMPLE_FOLDER)
    kept = [name for name in sample if hash_of(name) not in attacks]
    if not kept:
        raise InputError(f"{folder / SAMPLE_FOLDER} holds no row that is not marked as an attack")
    marked = len(sample) - len(kept)
    note = "Read the sidecar's random sample of its traffic"
    note += f", less {marked:,} rows that are marked as attacks." if marked else "."
    return QuarantineSource(
        folder / SAMPLE_FOLDER, kept, skipped=skipped, documents=listing.documents, notes=[note]
    )


def read_row(path: Path, inputs: Sequence[TensorSpec]) -> tuple[Batch, dict[str, Any]]:
    """The row and its log line. Raises `UnreadableError`."""
    try:
        with open_npz(path) as (keys, read):
            record = json.loads(str(read(RECORD)[...]))
            if record["format_version"] > FORMAT_VERSION:
                raise UnreadableError("written by a later nccr; upgrade nccr")
            arrays = {key: read(key)[...] for key in keys if key != RECORD}
        sent = as_sent(inputs)
        if len(arrays) == len(sent) == 1:  # A retrained model may call its input otherwise.
            arrays = dict(zip([sent[0].name], arrays.values(), strict=True))
        require_names(list(arrays), sent)
        source = ArraySource(arrays.pop(sent[0].name), others=arrays)
        return ArrayRows(source, inputs, Preprocessing()).read(np.arange(1)), record
    except FileNotFoundError as error:
        raise UnreadableError("it was removed after the folder was listed") from error
    except InputError as error:
        raise UnreadableError(str(error)) from error
    except (OSError, KeyError, TypeError, *DAMAGE) as error:
        raise UnreadableError(f"damaged or cut short ({error})") from error


class QuarantineRows:
    """The rows of a quarantine. They are stored as clients sent them, so none is converted."""

    modality, resizes = None, False

    def __init__(
        self, source: QuarantineSource, inputs: Sequence[TensorSpec], preprocessing: Preprocessing
    ) -> None:
        self._source, self._inputs, self.preprocessing = source, inputs, preprocessing

    def __len__(self) -> int:
        return len(self._source.names)

    def name(self, row: int) -> str:
        return self._source.names[row]

    def describe(self) -> str:
        return "rows that a sidecar kept, with their values as they are"

    def read(self, row: int) -> Batch:
        return read_row(self._source.folder / self.name(row), self._inputs)[0]
