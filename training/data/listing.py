"""List the files of a folder or a zip, with subfolders as classes."""

import io
import os
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

from ...detector.errors import InputError
from .sources import FileSource, UnreadableError
from .stored import require_unpacked_size

IMAGE_SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".jfif", ".jpe", ".jpeg", ".jpg"),
    *(".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
)
SOUND_SUFFIXES = (".flac", ".wav", ".wave")
MAX_FILE_BYTES = 256 * 2**20

_LITTER = frozenset({"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir"})
_SPLITS = frozenset({"train", "training", "test", "testing", "val", "valid", "validation"})
_UTF8_FLAG = 0x800


def is_media(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES + SOUND_SUFFIXES)


def list_folder(root: Path) -> FileSource:
    skipped: dict[str, str] = {}
    names = list(_walk(root, "", {root.resolve()}, skipped))
    source = _source(names, lambda name: open_file(root / name), skipped)
    return replace(source, locate=lambda row: root / source.names[row])


def list_zip(path: Path) -> FileSource:
    archive = zipfile.ZipFile(path)
    files = [entry for entry in archive.infolist() if not entry.is_dir()]
    require_unpacked_size(sum(entry.file_size for entry in files), path)
    if any(entry.flag_bits & 1 for entry in files):
        raise InputError(f"{path} has a password; unpack it, and give the folder")
    entries = {_zip_name(entry): entry for entry in files}

    def open_entry(name: str) -> IO[bytes]:
        _require_size(entries[name].file_size)
        return io.BytesIO(archive.read(entries[name]))

    names = [name for name in entries if not any(map(_is_litter, name.split("/")))]
    return _source(names, open_entry, {})


def open_file(path: Path) -> IO[bytes]:
    if not path.is_file():
        raise UnreadableError("not a plain file" if path.exists() else f"there is no {path}")
    _require_size(path.stat().st_size)
    return path.open("rb")


def _source(
    names: list[str], open_name: Callable[[str], IO[bytes]], skipped: dict[str, str]
) -> FileSource:
    media = sorted(filter(is_media, names))
    skipped |= {n: "not a known kind of image or sound" for n in sorted(names) if not is_media(n)}
    return FileSource(media, lambda number: open_name(media[number]), _classes(media), skipped)


def _classes(names: list[str]) -> list[str] | None:
    """The first folder in which the paths differ, other than train, test and the like."""
    folders = {name.rpartition("/")[0] for name in names}
    parts = {f: [p for p in f.split("/") if p and p.lower() not in _SPLITS] for f in folders}
    shared = len(os.path.commonprefix(list(parts.values())))  # noqa: RUF071
    labels = {folder: "".join(path[shared : shared + 1]) for folder, path in parts.items()}
    return [labels[name.rpartition("/")[0]] for name in names] if any(labels.values()) else None


def _walk(folder: Path, prefix: str, above: set[Path], skipped: dict[str, str]) -> Iterator[str]:
    """Links are followed, unless they lead back up."""
    with os.scandir(folder) as listing:
        entries = [(e.name, e.is_dir()) for e in listing if not _is_litter(e.name)]
    for name, is_folder in entries:
        if not is_folder:
            yield prefix + name
        elif (real := (folder / name).resolve()) not in above:
            try:
                yield from _walk(folder / name, f"{prefix}{name}/", above | {real}, skipped)
            except OSError as error:
                skipped[f"{prefix}{name}/"] = str(error.strerror)


def _is_litter(name: str) -> bool:
    return (name.startswith(".") and name not in (".", "..")) or name.lower() in _LITTER


def _zip_name(entry: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without saying so, and old Windows tools write backslashes."""
    name = entry.filename.replace("\\", "/")
    try:
        return name if entry.flag_bits & _UTF8_FLAG else name.encode("cp437").decode()
    except UnicodeError:
        return name


def _require_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadableError(
            f"{size // 2**20} MiB, and the limit is {MAX_FILE_BYTES // 2**20} MiB"
        )
