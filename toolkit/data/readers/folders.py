"""List the files of a folder or a zip. Every entry becomes a row, or is named."""

import io
import os
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO

from ....detector.errors import InputError, UnreadableError
from ....detector.quarantined import time_of
from ..splits import Selection
from .folder_layout import layout_of
from .sources import FileSource
from .stored_array import require_unpacked_size

IMAGE_SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".jfif", ".jpe", ".jpeg", ".jpg"),
    *(".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"),
)
SOUND_SUFFIXES = (".flac", ".wav", ".wave")
MAX_FILE_BYTES = 256 * 2**20
QUARANTINED = "a quarantined row, which is read only from a folder of such rows"

_DOCUMENT_SUFFIXES = (
    *(".txt", ".md", ".rst", ".log", ".html", ".cfg", ".py", ".sh", ".ipynb", ".sha256"),
    *(".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".toml", ".xls", ".xlsx"),
    *(".xmp", ".aae", ".mat", ".pts", ".lab", ".phn", ".wrd", ".textgrid", ".onnx", ".nccr"),
)
_DOCUMENTS = frozenset({"license", "licence", "readme", "notice", "copying"})
_LITTER = frozenset(
    {"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir", ".thumbnails", ".trashes"}
    | {".git", ".dvc", ".cache", ".venv", ".ipynb_checkpoints"}
)
_UTF8_FLAG = 0x800


def is_media(name: str) -> bool:
    return name.lower().endswith(IMAGE_SUFFIXES + SOUND_SUFFIXES)


def is_document(name: str) -> bool:
    """Whether it is a file that lies beside rows and holds none, such as a licence."""
    plain = PurePosixPath(name).name.lower()
    return plain.endswith(_DOCUMENT_SUFFIXES) or plain in _DOCUMENTS


def list_folder(root: Path, selection: Selection) -> FileSource:
    skipped: dict[str, str] = {}
    names = list(_walk(root, "", {root.resolve()}, skipped))
    source = _source(names, lambda name: open_file(root / name), skipped, selection)
    return replace(source, locate=root.joinpath)


def list_zip(path: Path, selection: Selection) -> FileSource:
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
    repeats = {
        f"an earlier {name}": "the zip has several files of this name, and only the last was read"
        for name, count in Counter(map(_zip_name, files)).items()
        if count > 1 and is_media(name)
    }
    return _source(names, open_entry, repeats, selection)


def open_file(path: Path) -> IO[bytes]:
    if not path.is_file():
        raise UnreadableError("not a plain file" if path.exists() else f"there is no {path}")
    _require_size(path.stat().st_size)
    return path.open("rb")


def _source(
    names: list[str],
    open_name: Callable[[str], IO[bytes]],
    skipped: dict[str, str],
    selection: Selection,
) -> FileSource:
    media: list[str] = []
    documents: dict[str, str] = {}
    for name in sorted(names):
        if _is_hidden(name):
            # Some training loaders read hidden pictures, so they must not go unmentioned.
            if is_media(name):
                skipped[name] = "it is hidden"
        elif is_media(name):
            media.append(name)
        elif time_of(name.rpartition("/")[2]):
            skipped[name] = QUARANTINED
        else:
            group = documents if is_document(name) else skipped
            group[name] = "not a known kind of image or sound"
    if selection.labels is not None and not str(selection.labels).isdecimal():
        raise InputError(
            "for a folder or zip, --labels is the level of the class folders, such as 2; "
            f"got '{selection.labels}'. If a list has the labels, give that list as the data"
        )
    layout = layout_of(media, None if selection.labels is None else int(selection.labels))
    if layout.doubt and selection.level_in_doubt:
        layout = layout_of(media, selection.level_in_doubt)
    source = FileSource(
        media,
        open_name,
        None if layout.doubt else layout.labels,
        skipped=skipped,
        documents=documents,
        label_doubt=layout.doubt,
    )
    return source.selected(layout.splits, selection) if media else source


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
    return name.startswith("._") or name.lower() in _LITTER


def _is_hidden(path: str) -> bool:
    return any(name.startswith(".") and name not in (".", "..") for name in path.split("/"))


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
