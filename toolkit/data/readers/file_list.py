"""Read a CSV list of paths and labels, as a program or a spreadsheet saves it."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from os.path import exists, isfile  # Unlike Path's methods, these take a name that is too long.
from pathlib import Path

from ....detector.errors import InputError
from ...reports.csv_files import from_text
from ..splits import find_split_column
from ..text_files import read_text
from .folder_layout import layout_of
from .folders import UNKNOWN_KIND, is_document, is_media, open_file
from .sources import FileSource, ReadRequest

_PATH_HEADERS = frozenset({"path", "filepath", "file", "filename", "image", "audio"})
_LABEL_HEADERS = frozenset(
    {"label", "labels", "class", "classid", "classname", "labelid", "category", "target", "y"}
)
_COUNTER_HEADERS = frozenset({"", "id", "index", "row", "no", "nr", "unnamed0"})
_LIKE_A_PATH = re.compile(r".*\.[A-Za-z][A-Za-z0-9]{1,4}|\S*[A-Za-z]\S*[/\\].+")
_LINES_TO_SNIFF = 200

Line = tuple[int, list[str]]
"""A line's number in the file, and its cells."""


def read_file_list(path: Path, request: ReadRequest) -> FileSource:
    header, body = _read_table(path)
    column = _path_column(path, header, body)
    listed = [(number, cells) for number, cells in body if is_media(_cell(cells, column))]
    names = [cells[column].replace("\\", "/") for _, cells in listed]

    def values(index: int) -> list[str]:
        return [from_text(_cell(cells, index)) for _, cells in listed]

    split_column, splits = find_split_column(header, lambda name: values(header.index(name)))
    labels = None
    if request.selection.labels is not None:
        labels = values(_named_column(path, header, str(request.selection.labels)))
    elif request.labels:
        found = _label_column(path, header, listed, taken={column, split_column})
        labels = None if found is None else values(found)

    skipped: dict[str, str] = {}
    remarks: dict[str, str] = {}
    for number, cells in body:
        if is_media(cell := _cell(cells, column)):
            continue
        if _names_a_file(cell, path.parent):
            skipped[cell.replace("\\", "/")] = UNKNOWN_KIND
        elif list(map(_word, cells)) != header:
            # Below the rows it is a total or a remark. Among them it is a row that lacks its file.
            group = remarks if number > listed[-1][0] else skipped
            group[f"line {number} of {path.name}"] = f"'{cell}' is no image or sound file"

    locate = partial(_locate, path.parent)
    source = FileSource(
        names, lambda n: open_file(locate(n)), labels, locate, skipped=skipped, documents=remarks
    )
    return source.selected(splits or _splits_in_paths(names), request.selection)


def _read_table(path: Path) -> tuple[list[str], list[Line]]:
    """The header, as `_word` spells it, and the lines below it. A title above it is dropped."""
    text = read_text(path)
    try:
        lines = list(_lines(text, _delimiter(text, path.parent)))
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file ({error}); check its quotes") from error
    first = next((i for i, (_, cells) in enumerate(lines) if any(map(is_media, cells))), None)
    if first is None:
        raise InputError(
            f"{path} names no image or sound file. A CSV is a list of paths, with their "
            "extensions, and labels; save a table of numbers with numpy.savez(path, x=rows)"
        )
    header, start = _header(lines[:first], path.parent)
    return header, lines[start:]


def _lines(text: str, delimiter: str) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        # A cell may span lines, but one that takes in other rows' files has swallowed those rows.
        if any("\n" in cell and any(map(is_media, re.split("[\n,;\t|]", cell))) for cell in row):
            raise csv.Error(f"a quote before line {reader.line_num} is never closed")
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield reader.line_num, cells


def _delimiter(text: str, folder: Path) -> str:
    """The right delimiter leaves whole cells that name files, best of all files that exist."""
    scores = {}
    for delimiter in ",;\t|":
        cells = [c for _, line in islice(_lines(text, delimiter), _LINES_TO_SNIFF) for c in line]
        paths = [_locate(folder, cell.replace("\\", "/")) for cell in cells if is_media(cell)]
        if paths:
            scores[delimiter] = sum(map(exists, paths)), len(paths), len(cells)
    # Spaces also occur in names, so they count as delimiters only if nothing else works.
    return max(scores, key=scores.__getitem__, default=" ")


def _header(above: list[Line], folder: Path) -> tuple[list[str], int]:
    """The header, and the number of lines before the rows.

    `above` has the lines before the first image or sound file, which may list other files. The
    header is the nearest line with a known column name, or else the one above all rows.
    """
    start = len(above)
    is_row = [any(_names_a_file(cell, folder) for cell in cells) for _, cells in above]
    words = [[_word(cell) for cell in cells] for _, cells in above]
    for number in reversed(range(start)):
        known = (_PATH_HEADERS | _LABEL_HEADERS).intersection(words[number])
        # A row's label may be a word such as "target", but a header has a name for its paths too.
        if known and (not is_row[number] or known & _PATH_HEADERS):
            return words[number], number + 1
    while start and is_row[start - 1]:
        start -= 1
    return words[start - 1] if start and sum(map(bool, words[start - 1])) > 1 else [], start


def _names_a_file(cell: str, folder: Path) -> bool:
    like_a_path = _LIKE_A_PATH.fullmatch(cell) and not is_document(cell)
    return bool(like_a_path or (cell and isfile(folder / cell)))  # noqa: PTH113


def _splits_in_paths(names: list[str]) -> list[str]:
    """A list's paths may pass through any folders, so a split counts only beside another."""
    splits = layout_of(names).splits
    return splits if len(set(splits) - {""}) > 1 else [""] * len(names)


def _named_column(path: Path, header: list[str], name: str) -> int:
    if _word(name) and _word(name) in header:
        return header.index(_word(name))
    if name.isdecimal() and int(name):
        return int(name) - 1
    raise InputError(
        f"{path} has no column '{name}'; give --labels a column's name, or its number from 1"
    )


def _path_column(path: Path, header: list[str], body: list[Line]) -> int:
    """Of the columns that are full of file names, the only one or the one headed as paths."""
    counts = Counter(i for _, cells in body for i, cell in enumerate(cells) if is_media(cell))
    columns = sorted(i for i, count in counts.items() if 2 * count > max(counts.values()))
    for names in ({"path"}, _PATH_HEADERS):
        named = [i for i in columns if _cell(header, i) in names]
        if len(named or columns) == 1:
            return (named or columns)[0]
    raise InputError(
        f"{path} has file names in {_columns(columns, header)}; head the one to use with path"
    )


def _label_column(
    path: Path, header: list[str], listed: list[Line], taken: set[int | None]
) -> int | None:
    """The column headed as labels, or else the only one left that does not number the rows."""
    filled = sorted({i for _, cells in listed for i, cell in enumerate(cells) if cell} - taken)
    if header:
        if long := [number for number, cells in listed if any(cells[len(header) :])]:
            raise InputError(
                f"line {long[0]} of {path} has more cells than the header; "
                "put quotes round a cell that holds the delimiter"
            )
        filled = [i for i in filled if header[i] not in _COUNTER_HEADERS]
    exact = [i for i in filled if _cell(header, i) == "label"]
    columns = exact or [i for i in filled if _cell(header, i) in _LABEL_HEADERS] or filled
    if len(columns) > 1:
        raise InputError(
            f"{path} could have its labels in {_columns(columns, header)}; "
            "head the one to use with label, or name it with --labels"
        )
    return columns[0] if columns else None


def _locate(folder: Path, name: str) -> Path:
    """Find a listed file. macOS stores an accent apart from its letter, and spreadsheets do not."""
    forms = (folder / unicodedata.normalize(form, name) for form in ("NFC", "NFD"))
    return folder / name if name.isascii() else next(filter(exists, forms), folder / name)


def _columns(columns: list[int], header: list[str]) -> str:
    names = (f"{i + 1} ({header[i]})" if _cell(header, i) else str(i + 1) for i in columns)
    return f"columns {' and '.join(names)}"


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _word(cell: str) -> str:
    """One spelling for File Name, file_name and filename."""
    return re.sub(r"[\W_]", "", cell.lower())
