"""Read a sidecar's quarantine: a folder with one file for each row."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from ...detector.batch import Batch
from ...detector.errors import InputError
from ...detector.quarantined import FORMAT_VERSION, RECORD, time_of
from ...detector.tensors import TensorSpec
from .array_rows import ArrayRows
from .arrays import open_arrays, pick_arrays
from .conversion import Conversion
from .formats import DAMAGE
from .sources import QuarantineSource, UnreadableError

_PEEK = 16
"""Files looked at in each folder. A set of a million pictures should not be listed twice."""


def find_quarantine(root: Path) -> QuarantineSource | None:
    """`root` is one model's folder, or the folder above if it holds only one model's rows."""
    try:
        found = [root] if _holds_rows(root) else sorted(filter(_holds_rows, _folders(root)))
    except OSError:
        return None
    if len(found) > 1:
        raise InputError(
            f"{root} is the quarantine of several models; give the folder of one, "
            f"such as {found[0]}"
        )
    if not found:
        return None
    return QuarantineSource(found[0], sorted(p.name for p in found[0].iterdir() if time_of(p.name)))


def _folders(root: Path) -> list[Path]:
    with os.scandir(root) as entries:
        return [Path(entry) for entry in entries if entry.is_dir()]


def _holds_rows(folder: Path) -> bool:
    with suppress(OSError), os.scandir(folder) as entries:
        return any(time_of(entry.name) for entry in islice(entries, _PEEK))
    return False


class QuarantineRows:
    """Rows as a client sent them, so nothing is converted."""

    is_sound = is_pixels = False

    def __init__(
        self, source: QuarantineSource, inputs: Sequence[TensorSpec], conversion: Conversion
    ) -> None:
        self._source, self._inputs, self.conversion = source, inputs, conversion

    def __len__(self) -> int:
        return len(self._source.names)

    def name(self, row: int) -> str:
        return self._source.names[row]

    def describe(self) -> str:
        return "quarantined rows, with their values as they are"

    def read(self, row: int) -> Batch:
        path = self._source.folder / self.name(row)
        try:
            with open_arrays(path) as (keys, read):
                if json.loads(str(read(RECORD)[...]))["format_version"] > FORMAT_VERSION:
                    raise UnreadableError("written by a later nccr; upgrade nccr")
                keys.remove(RECORD)
                names = [spec.name for spec in self._inputs]
                source = pick_arrays(keys, read, names, "the file", labels=False)
            return ArrayRows(source, self._inputs, Conversion()).read(np.arange(1))
        except FileNotFoundError as error:
            raise UnreadableError("it was removed after the folder was listed") from error
        except InputError as error:
            raise UnreadableError(str(error)) from error
        except (OSError, KeyError, TypeError, *DAMAGE) as error:
            raise UnreadableError(f"damaged or cut short ({error})") from error
