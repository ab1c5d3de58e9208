"""The file that holds one row of a sidecar's traffic, and the folders that hold such files.

It is an uncompressed .npz. Each input is there under its own name, with one row, rows first.
A model's folder holds the flagged rows. Its subfolders hold the random sample of all traffic, and
the flagged rows that a reviewer has marked.
"""

import json
import re
import zipfile
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from .tensors import Array

FORMAT_VERSION = 1
RECORD = "nccr_record"
"""The array that holds the format's version and the row's log line, as one JSON text."""
SAMPLE_FOLDER = "sample"
ATTACK, HARMLESS = "attack", "harmless"
MARK_FOLDERS = {ATTACK: "marked-attack", HARMLESS: "marked-harmless"}

_TIME = "%Y%m%dT%H%M%S.%fZ"
_NAME = re.compile(r"([0-9]{8}T[0-9]{6}\.[0-9]{6}Z)-([0-9a-f]{16})\.(flagged|sampled)\.npz")


def file_name(when: datetime, sha256: str, *, sampled: bool = False) -> str:
    """Names sort by time."""
    return f"{when.strftime(_TIME)}-{sha256[:16]}.{'sampled' if sampled else 'flagged'}.npz"


def is_sampled(name: str) -> bool:
    return name.endswith(".sampled.npz")


def hash_of(name: str) -> str:
    """The start of the row's SHA-256, which its flagged and its sampled file share."""
    return name.rpartition("-")[2].partition(".")[0]


def model_folder_of(row: Path) -> Path:
    is_below = is_sampled(row.name) or row.parent.name in MARK_FOLDERS.values()
    return row.parent.parent if is_below else row.parent


def time_of(name: str) -> datetime | None:
    """None for a file that is not a quarantined row."""
    match = _NAME.fullmatch(name)
    try:
        return datetime.strptime(match[1], _TIME).replace(tzinfo=UTC) if match else None
    except ValueError:
        return None


def write_row(file: BinaryIO, inputs: Mapping[str, Array], record: Mapping[str, object]) -> None:
    text = np.array(json.dumps({"format_version": FORMAT_VERSION, **record}))
    # numpy.savez takes names as keywords, and an input may be called "file".
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in {**inputs, RECORD: text}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)
