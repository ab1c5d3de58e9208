"""List a folder of images or sound. Every file becomes a row, or is named as left out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from ....detector.quarantined import time_of
from .file_kinds import QUARANTINED, UNKNOWN_KIND, is_document, is_hidden, is_media, open_file
from .folder_layout import layout_of
from .lists.beside import with_listed_labels
from .sources import FileSource, ReadRequest


def list_folder(
    root: Path, names: list[str], skipped: dict[str, str], request: ReadRequest
) -> FileSource:
    source = list_files(names, lambda name: open_file(root / name), skipped, request)
    return replace(source, locate=root.joinpath)


def read_media_file(path: Path, request: ReadRequest) -> FileSource:
    request.refuse_selection()
    return FileSource([path.name], lambda _: open_file(path))


def list_files(
    names: list[str],
    open_name: Callable[[str], IO[bytes]],
    skipped: dict[str, str],
    request: ReadRequest,
    place: Callable[[str], str] = str,
) -> FileSource:
    """The rows among the relative paths in a folder or an archive, with their labels.

    `place` gives the path from whose folders a file's split and class are read.
    """
    source, selection = sorted_out(names, open_name, skipped), request.selection
    places = list(map(place, source.names))
    level = int(str(selection.labels)) if str(selection.labels).isdecimal() else None
    layout = layout_of(places, level)
    if layout.doubt and selection.level_in_doubt:
        layout = layout_of(places, level := selection.level_in_doubt)
    if not source.names:
        return source
    splits: Sequence[str] = layout.splits
    labels = None if layout.doubt else layout.labels
    source = replace(source, labels=labels, label_doubt=layout.doubt)
    if level is None:
        source, splits = with_listed_labels(source, splits, request)
    return source.selected(splits, selection)


def sorted_out(
    names: list[str], open_name: Callable[[str], IO[bytes]], skipped: dict[str, str]
) -> FileSource:
    """Sort relative paths into rows and files that are left out."""
    media: list[str] = []
    documents: dict[str, str] = {}
    for name in sorted(names):
        if is_hidden(name):
            # Some training loaders read hidden pictures, so they must not go unmentioned.
            if is_media(name):
                skipped[name] = "it is hidden"
        elif is_media(name):
            media.append(name)
        elif time_of(name.rpartition("/")[2]):
            skipped[name] = QUARANTINED
        elif is_document(name):
            documents[name] = "it is not a picture or a sound, and gave no labels"
        else:
            skipped[name] = UNKNOWN_KIND
    return FileSource(media, open_name, skipped=skipped, documents=documents)
