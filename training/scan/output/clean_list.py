"""Write the data without its suspects, for `--write-clean`.

The result looks like a user's own file, since their loader must read it. So a hidden file beside it
holds its SHA-256. One that was edited no longer matches, and is the user's own.
"""

import hashlib
import os
from pathlib import Path

import numpy as np

from ....detector.files import FileGroup
from ....detector.outputs import OutputKind
from ....detector.tensors import Array
from ....toolkit.data.labels import UNKNOWN
from ....toolkit.reports.csv_files import as_text, csv_lines
from ..findings import Findings
from ..probed_set import ProbedSet
from .listings import in_parts, spelt_labels


def kept_rows(probed: ProbedSet, findings: Findings) -> Array:
    unreadable = np.isnan(findings.scores) & (probed.labels.indices != UNKNOWN)
    return np.asarray(~findings.suspects & ~unreadable)


def write_clean(files: FileGroup, path: Path, probed: ProbedSet, findings: Findings) -> str:
    """In the data's own form if the path's name suits that. Returns a sentence on its use."""
    data, kept = probed.data, kept_rows(probed, findings)
    if data.clean_copy and data.clean_copy.takes(path):
        dropped = {data.name(row) for row in np.flatnonzero(~kept).tolist()}
        use = data.clean_copy.write(files, path, dropped)
    else:
        use = _write_list(files, path, probed, np.flatnonzero(kept))
    if path.suffix:
        with files.written(path).open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        files.write(checksum_path(path), digest.encode())
    return use


def _write_list(files: FileGroup, path: Path, probed: ProbedSet, kept: Array) -> str:
    """Paths are relative to the list, so that it can be given as DATA."""
    data, base = probed.data, path.resolve().parent

    def name(row: int) -> str:
        if (file := data.path(row)) is None:
            return as_text(data.name(row))
        return as_text(
            Path(os.path.relpath(file.parent.resolve() / file.name, base)).as_posix(), "./"
        )

    first = "path" if data.path(0) else "id"
    with files.open(path) as file:
        file.write(csv_lines([[first, "label"]]))
        for rows in in_parts(kept):
            names = map(name, rows.tolist())
            file.write(csv_lines(zip(names, spelt_labels(probed, rows), strict=True)))
    return f"It lists the {first} and the label of each row to keep."


def checksum_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def _was_written_by_a_scan(path: Path) -> bool:
    checksum = checksum_path(path)
    if not checksum.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode() == checksum.read_bytes()


CLEAN_LIST = OutputKind("an unchanged file from --write-clean", _was_written_by_a_scan)
