"""What the path of a shard says of the rows in it."""

import re

from ...splits import role_of

ARROW_SUFFIXES = (".parquet", ".parq", ".pq", ".arrow", ".arrows", ".feather", ".ipc")
TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")

_NUMBER = re.compile(r"(?:^|[-_.])[0-9]+(?:[-_].*)?$")


def stem_of(path: str) -> str:
    return next(
        (path[: -len(s)] for s in ARROW_SUFFIXES + TAR_SUFFIXES if path.lower().endswith(s)), path
    )


def unnumbered(path: str) -> str:
    """data/train for data/train-00001-of-00004.parquet."""
    folder, slash, name = stem_of(path).rpartition("/")
    return folder + slash + _NUMBER.sub("", name)


def split_of(path: str) -> str:
    """The last part of the path that is named like training, validation or test rows, or ""."""
    parts = [part.rpartition("=")[2] for part in unnumbered(path).split("/")]
    return next((part for part in parts[::-1] if role_of(part) not in (None, "fold")), "")
