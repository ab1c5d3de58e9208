"""Read a list of files and labels that is itself the DATA."""

import unicodedata
from functools import partial
from itertools import islice
from os.path import exists, isfile  # Unlike Path's methods, these take a name that is too long.
from pathlib import Path

from .....detector.preprocessing.columns import plain_name
from ...text_files import read_text, text_lines
from ..delimited import LINES_TO_SNIFF
from ..file_kinds import UNKNOWN_KIND, is_hidden, is_media, open_file, walk
from ..folder_layout import layout_of
from ..sources import FileSource, ReadRequest
from .beside import KNOWN_LISTS, copy_of
from .columns import ListColumns
from .ids import FileFinder
from .parsing import FileList, Test, names_a_file, parse_list

_DEPTH = 4
"""How many folders deep below the list its files are sought, if its cells are not their paths."""
_NAMING_SHARE = 0.25
_LONGEST_LIST_LINE = 4000
"""Longer lines are a table's."""


def read_file_list(path: Path, request: ReadRequest) -> FileSource | None:
    """None if the file names no pictures or sound, and so may be a table."""

    def is_there(cell: str) -> bool:
        return isfile(_locate(path.parent, cell.replace("\\", "/")))  # noqa: PTH113

    head = "".join(islice(text_lines(path.open("rb"), path), LINES_TO_SNIFF))
    paths, finder = _first_cells(head, path, is_media, is_there), None
    if not any(map(is_there, paths)):
        finder = None if request.takes_table else _finder(path, head)
        if not finder and (request.takes_table or not paths):
            return None

    def is_row(cell: str) -> bool:
        return is_media(cell) or bool(finder and finder.has(cell))

    text = read_text(path)
    listed = parse_list(text, str(path), is_row, finder.has if finder else is_there)
    assert listed
    columns, asked = ListColumns(listed, is_row), request.selection.labels
    cells = [line.cell(columns.files) for line in columns.rows]
    names = [(finder and finder.find(cell)) or cell.replace("\\", "/") for cell in cells]
    labels = columns.labels(None if asked is None else str(asked)) if request.labels else None
    # Paths and labels alone would not suit the loader that such a list was made for.
    has_own_form = finder or path.name.lower() in KNOWN_LISTS or (labels and labels.is_one_hot)
    has_own_form = has_own_form or path.suffix.lower() not in (".csv", ".tsv", ".txt")
    skipped, remarks = _other_lines(listed, columns, is_row, is_there, path.name)
    locate = partial(_locate, path.parent)
    source = FileSource(
        *(names, lambda name: open_file(locate(name)), labels.texts if labels else None, locate),
        skipped=skipped,
        documents=remarks,
        notes=labels.notes if labels else (),
        clean_copy=copy_of(str(path), text, names, columns.rows) if has_own_form else None,
    )
    return source.selected(columns.splits or _splits_in_paths(names), request.selection)


def _finder(path: Path, head: str) -> FileFinder | None:
    """The files below the list, if a good share of its first lines name different ones."""
    lines = [line for line in head.split("\n") if line.strip(",;\t| ")]
    if max(map(len, lines[-1:]), default=0) > _LONGEST_LIST_LINE:
        return None
    names = walk(path.parent, {}, _DEPTH)
    finder = FileFinder((n for n in names if is_media(n) and not is_hidden(n)), path.name)
    named = len(_first_cells(head, path, finder.has, finder.has))
    return finder if named and named >= _NAMING_SHARE * len(lines) else None


def _first_cells(head: str, path: Path, is_row: Test, is_there: Test) -> set[str]:
    """The different cells of the list's first lines that name a file."""
    listed = parse_list(head, str(path), is_row, is_there)
    return (
        {cell for line in listed.lines for cell in line.cells if is_row(cell)} if listed else set()
    )


def _other_lines(
    listed: FileList, columns: ListColumns, is_row: Test, is_there: Test, name: str
) -> tuple[dict[str, str], dict[str, str]]:
    """Those that are rows without a usable file, and the remarks. Each has its reason."""
    skipped: dict[str, str] = {}
    remarks: dict[str, str] = {}
    for line in listed.lines:
        if is_row(cell := line.cell(columns.files)):
            continue
        if names_a_file(cell, is_there):
            skipped[cell.replace("\\", "/")] = UNKNOWN_KIND
        elif list(map(plain_name, line.cells)) != listed.header:
            # Below the rows it is a total or a remark. Among them it is a row that lacks its file.
            group = remarks if line.number > columns.rows[-1].number else skipped
            group[f"line {line.number} of {name}"] = f"'{cell}' is no image or sound file"
    return skipped, remarks


def _splits_in_paths(names: list[str]) -> list[str]:
    """A list's paths may pass through any folders, so a split counts only beside another."""
    splits = layout_of(names).splits
    return splits if len(set(splits) - {""}) > 1 else [""] * len(names)


def _locate(folder: Path, name: str) -> Path:
    """Find a listed file. macOS stores an accent apart from its letter, and spreadsheets do not."""
    forms = (folder / unicodedata.normalize(form, name) for form in ("NFC", "NFD"))
    return folder / name if name.isascii() else next(filter(exists, forms), folder / name)
