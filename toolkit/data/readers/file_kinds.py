"""Tell pictures and sound from the other files that lie among them, and find and open them."""

import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from ....detector.errors import UnreadableError
from ...modalities import MODALITIES

MEDIA_SUFFIXES = tuple(suffix for kind in MODALITIES for suffix in kind.suffixes)
MAX_FILE_BYTES = 256 * 2**20
QUARANTINED = "a quarantined row, which is read only from a folder of such rows"
UNKNOWN_KIND = "not a known kind of image or sound; convert it to PNG or WAV"

_DOCUMENT_SUFFIXES = (
    *(".txt", ".md", ".rst", ".log", ".html", ".cfg", ".py", ".sh", ".ipynb", ".sha256"),
    *(".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".toml", ".xls", ".xlsx"),
    *(".xmp", ".aae", ".mat", ".pts", ".lab", ".phn", ".wrd", ".textgrid", ".onnx", ".nccr"),
)
_DOCUMENTS = frozenset({"license", "licence", "readme", "notice", "copying", "metadata.parquet"})
_CLUTTER = frozenset(
    {"__macosx", "thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir", ".thumbnails", ".trashes"}
    | {".git", ".dvc", ".cache", ".venv", ".ipynb_checkpoints"}
)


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


def is_hidden(name: str) -> bool:
    return any(part.startswith(".") and part not in (".", "..") for part in name.split("/"))


def is_document(name: str) -> bool:
    """Whether it is a file that lies beside rows and holds none, such as a licence."""
    plain = PurePosixPath(name).name.lower()
    return plain.endswith(_DOCUMENT_SUFFIXES) or plain in _DOCUMENTS


def is_clutter(name: str) -> bool:
    """Whether it is a file or folder that an operating system or a tool leaves behind."""
    return name.startswith("._") or name.lower() in _CLUTTER


def walk(root: Path, skipped: dict[str, str], depth: int = 2**16) -> Iterator[str]:
    """Give every file's relative path. Links are followed, unless they lead to a folder above."""

    def below(folder: Path, prefix: str, above: set[Path]) -> Iterator[str]:
        with os.scandir(folder) as listing:
            entries = [(e.name, e.is_dir()) for e in listing if not is_clutter(e.name)]
        for name, is_folder in entries:
            if not is_folder:
                yield prefix + name
            elif len(above) <= depth and (real := (folder / name).resolve()) not in above:
                try:
                    yield from below(folder / name, f"{prefix}{name}/", above | {real})
                except OSError as error:
                    skipped[f"{prefix}{name}/"] = str(error.strerror)

    return below(root, "", {root.resolve()})
