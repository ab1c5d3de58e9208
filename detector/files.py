"""Write files whole or not at all, readable only by their owner unless they are public."""

import os
import secrets
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .errors import InputError

PARTIAL_FILES = ".nccr-*.partial"
"""The names of files that are still being written, as a glob pattern."""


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


class FileGroup:
    """Files that replace their earlier versions together, once all of them have been written."""

    def __init__(self) -> None:
        self._partials: dict[Path, Path] = {}

    def __enter__(self) -> "FileGroup":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if error_type is None:
                for path, partial in self._partials.items():
                    with _reporting(path):
                        partial.replace(path)
        finally:
            for partial in self._partials.values():
                partial.unlink(missing_ok=True)

    @contextmanager
    def open(self, path: Path, *, public: bool = False) -> Iterator[BinaryIO]:
        """Open a file to write. An old one keeps its mode and owner; a new private one has 0600."""
        if path.is_symlink() and path.exists():
            path = path.resolve()
        require_writable(path)
        partial = path.with_name(PARTIAL_FILES.replace("*", secrets.token_hex(6)))
        self._partials[path] = partial
        mode = 0o666 if public else 0o600
        with (
            _reporting(path),
            open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file,
        ):
            # An empty file is a placeholder, whose mode was not chosen for these contents.
            if path.exists() and path.stat().st_size:
                _copy_access(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())

    def written(self, path: Path) -> Path:
        """Where the new contents of this file lie, until the group ends."""
        return self._partials.get(path) or self._partials[path.resolve()]

    def make_folder(self, path: Path) -> None:
        with _reporting(path):
            for folder in reversed([path, *path.parents]):
                folder.mkdir(0o700, exist_ok=True)

    def write(self, path: Path, content: bytes) -> None:
        with self.open(path) as file:
            file.write(content)


@contextmanager
def atomic_write(path: Path, *, public: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` only once the block has ended without an error."""
    with FileGroup() as group, group.open(path, public=public) as file:
        yield file


def _copy_access(old: Path, new: Path) -> None:
    """Copy the owner, group, mode and access control list, as far as this user may."""
    wanted = old.stat()
    if hasattr(os, "chown"):
        # Only root may give a file away, but any member of the group may keep that.
        for owner in (-1, wanted.st_uid):
            with suppress(OSError):
                os.chown(new, owner, wanted.st_gid)
    with suppress(PermissionError):  # Some mounted file systems have no modes.
        shutil.copystat(old, new)
    got = new.stat()
    if got.st_gid != wanted.st_gid:
        new.chmod(got.st_mode & ~0o070)  # The rights of one group must not pass to another.
    if (got.st_uid, got.st_gid) != (wanted.st_uid, wanted.st_gid):
        warnings.warn(
            f"{old} belonged to {wanted.st_uid}:{wanted.st_gid}, and only root can keep that. "
            "Whatever reads it as that user may be locked out until you run chown.",
            stacklevel=2,
        )


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
