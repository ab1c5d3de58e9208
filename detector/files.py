"""Write a file whole or not at all."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from .errors import InputError


def require_writable(path: Path) -> None:
    """Refuse a target that cannot be written, before any long work is spent on it."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder; give a file name")
    if path.exists() and not path.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file; give a file name")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}; create it first")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: {path.parent} is read-only; choose another folder")


def require_folder(folder: Path, names: Sequence[str]) -> None:
    """Refuse a folder that cannot take these files. It need not exist yet."""
    if folder.is_dir():
        for name in names:
            require_writable(folder / name)
    elif str(folder) == "-" or folder.exists():
        wanted = f"{', '.join(names[:-1])} and {names[-1]}"
        raise InputError(f"-o takes a folder for {wanted}, and {folder} is not a folder")
    else:
        require_writable(folder)


@contextmanager
def atomic_write(path: Path, *, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` only once the block has ended without an error."""
    require_writable(path)
    partial = path.with_name(f".nccr-{secrets.token_hex(6)}.partial")
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)
