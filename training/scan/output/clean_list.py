"""Tell a list that `--write-clean` made from a user's own list of paths and labels.

The two look alike, since users' loaders must read both. So a hidden file beside the list holds its
SHA-256. A list that was edited no longer matches, and is the user's own.
"""

import hashlib
from pathlib import Path

from ....detector.outputs import OutputKind


def checksum_path(path: Path) -> Path:
    return path.with_name(f".{path.name}.sha256")


def _was_written_by_a_scan(path: Path) -> bool:
    checksum = checksum_path(path)
    if not checksum.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode() == checksum.read_bytes()


CLEAN_LIST = OutputKind("an unchanged list from --write-clean", _was_written_by_a_scan)
