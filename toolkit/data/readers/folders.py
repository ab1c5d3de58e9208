"""List a folder of images or sound. Every file becomes a row, or is named as left out."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO

from ....detector.errors import InputError, UnreadableError
from ....detector.quarantined import time_of
from ...modalities import MODALITIES
from ..splits import Selection
from .folder_layout import layout_of
from .sources import FileSource, ReadRequest

MEDIA_SUFFIXES = tuple(suffix for kind in MODALITIES for suffix in kind.suffixes)
MAX_FILE_BYTES = 256 * 2**20
QUARANTINED = "a quarantined row, which is read only from a folder of such rows"
UNKNOWN_KIND = "not a known kind of image or sound"

_DOCUMENT_SUFFIXES = (
    *(".txt", ".md", ".rst", ".log", ".html", ".cfg", ".py", ".sh", ".ipynb", ".sha256"),
    *(".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".toml", ".xls", ".xlsx"),
    *(".xmp", ".aae", ".mat", ".pts", ".lab", ".phn", ".wrd", ".textgrid", ".onnx", ".nccr"),
)
_DOCUMENTS = frozenset({"license", "licence", "readme", "notice", "copying"})
_CLUTTER = frozenset(
    {"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir", ".thumbnails", ".trashes"}
    | {".git", ".dvc", ".cache", ".venv", ".ipynb_checkpoints"}
)


def read_folder(root: Path, request: ReadRequest) -> FileSource:
    skipped: dict[str, str] = {}
    names = list(_walk(root, "", {root.resolve()}, skipped))
    source = list_files(names, lambda name: open_file(root / name), skipped, request.selection)
    return replace(source, locate=root.joinpath)


def read_media_file(path: Path, request: ReadRequest) -> FileSource:
    request.refuse_selection()
    return FileSource([path.name], lambda _: open_file(path))


def list_files(
    names: list[str],
    open_name: Callable[[str], IO[bytes]],
    skipped: dict[str, str],
    selection: Selection,
) -> FileSource:
    """Sort the relative paths in a folder or an archive into rows and files that are left out."""
    media: list[str] = []
    documents: dict[str, str] = {}
    for name in sorted(names):
        if any(part.startswith(".") and part not in (".", "..") for part in name.split("/")):
            # Some training loaders read hidden pictures, so they must not go unmentioned.
            if is_media(name):
                skipped[name] = "it is hidden"
        elif is_media(name):
            media.append(name)
        elif time_of(name.rpartition("/")[2]):
            skipped[name] = QUARANTINED
        else:
            (documents if is_document(name) else skipped)[name] = UNKNOWN_KIND
    if selection.labels is not None and not str(selection.labels).isdecimal():
        raise InputError(
            "for a folder or zip, --labels is the level of the class folders, such as 2; "
            f"got '{selection.labels}'. If a list has the labels, give that list as the data"
        )
    layout = layout_of(media, None if selection.labels is None else int(selection.labels))
    if layout.doubt and selection.level_in_doubt:
        layout = layout_of(media, selection.level_in_doubt)
    labels = None if layout.doubt else layout.labels
    source = FileSource(
        media, open_name, labels, skipped=skipped, documents=documents, label_doubt=layout.doubt
    )
    return source.selected(layout.splits, selection) if media else source


def open_file(path: Path) -> IO[bytes]:
    if not path.is_file():
        raise UnreadableError("not a plain file" if path.exists() else f"there is no {path}")
    require_file_size(path.stat().st_size)
    return path.open("rb")


def require_file_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UnreadableError(f"{size // 2**20} MiB, and the limit is {MAX_FILE_BYTES >> 20} MiB")


def is_media(name: str) -> bool:
    return name.lower().endswith(MEDIA_SUFFIXES)


def is_document(name: str) -> bool:
    """Whether it is a file that lies beside rows and holds none, such as a licence."""
    plain = PurePosixPath(name).name.lower()
    return plain.endswith(_DOCUMENT_SUFFIXES) or plain in _DOCUMENTS


def is_clutter(name: str) -> bool:
    """Whether it is a file or folder that an operating system or a tool leaves behind."""
    return name.startswith("._") or name.lower() in _CLUTTER


def _walk(folder: Path, prefix: str, above: set[Path], skipped: dict[str, str]) -> Iterator[str]:
    """Give every file's relative path. Links are followed, unless they lead to a folder `above`."""
    with os.scandir(folder) as listing:
        entries = [(e.name, e.is_dir()) for e in listing if not is_clutter(e.name)]
    for name, is_folder in entries:
        if not is_folder:
            yield prefix + name
        elif (real := (folder / name).resolve()) not in above:
            try:
                yield from _walk(folder / name, f"{prefix}{name}/", above | {real}, skipped)
            except OSError as error:
                skipped[f"{prefix}{name}/"] = str(error.strerror)
