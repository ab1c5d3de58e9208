"""Read a sidecar's quarantine: a folder with one file for each row."""

import json
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from ....detector.batch import Batch
from ....detector.errors import InputError, UnreadableError
from ....detector.preprocessing.options import Preprocessing
from ....detector.quarantined import FORMAT_VERSION, RECORD
from ....detector.tensors import TensorSpec, as_sent
from ..array_rows import ArrayRows
from .file_kinds import QUARANTINED
from .named_arrays import pick_arrays
from .numpy_files import open_npz
from .sources import DAMAGE, FileSource, QuarantineSource, ReadRequest


def as_quarantine(root: Path, listing: FileSource) -> QuarantineSource | None:
    """The quarantine in `root`, if its `listing` has quarantined rows and no others.

    `root` is one model's folder, or a folder above it that holds no other model's rows.
    """
    rows = [PurePosixPath(name) for name, why in listing.skipped.items() if why == QUARANTINED]
    if listing.names or not rows:
        return None
    first, *others = sorted({row.parent for row in rows})
    if others:
        raise InputError(
            f"{root} is the quarantine of several models; give the folder of one, "
            f"such as {root / others[-1]}"
        )
    skipped = {name: why for name, why in listing.skipped.items() if why != QUARANTINED}
    names = [row.name for row in rows]
    return QuarantineSource(root / first, names, skipped=skipped, documents=listing.documents)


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
        return "quarantined rows, with their values as they are"

    def read(self, row: int) -> Batch:
        path = self._source.folder / self.name(row)
        try:
            with open_npz(path) as (keys, read):
                if json.loads(str(read(RECORD)[...]))["format_version"] > FORMAT_VERSION:
                    raise UnreadableError("written by a later nccr; upgrade nccr")
                keys.remove(RECORD)
                request = ReadRequest([spec.name for spec in as_sent(self._inputs)])
                source = pick_arrays(keys, read, "the file", request)
            return ArrayRows(source, self._inputs, Preprocessing()).read(np.arange(1))
        except FileNotFoundError as error:
            raise UnreadableError("it was removed after the folder was listed") from error
        except InputError as error:
            raise UnreadableError(str(error)) from error
        except (OSError, KeyError, TypeError, *DAMAGE) as error:
            raise UnreadableError(f"damaged or cut short ({error})") from error
