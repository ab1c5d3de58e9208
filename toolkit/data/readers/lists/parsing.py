"""Find the header and the rows of a list, as a program or a spreadsheet saves it."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from .....detector.errors import InputError
from .....detector.preprocessing.columns import plain_name
from ..delimited import DELIMITERS, LABEL_HEADERS, LINES_TO_SNIFF, Line, split_lines
from ..file_kinds import is_document, is_media

PATH_HEADERS = frozenset({"path", "filepath", "file", "filename", "image", "audio"})
JSON_LINES = (".jsonl", ".ndjson")

_LIKE_A_PATH = re.compile(r".*\.[A-Za-z][A-Za-z0-9]{1,4}|\S*[A-Za-z]\S*[/\\].+")

Test = Callable[[str], bool]


@dataclass(frozen=True)
class FileList:
    """The cells of a list."""

    name: str
    titles: list[str]
    """The header as it was typed. It is empty if there is none."""
    lines: list[Line]

    @cached_property
    def header(self) -> list[str]:
        return list(map(plain_name, self.titles))


def parse_list(text: str, name: str, is_row: Test, exists: Test) -> FileList | None:
    """None if no cell passes `is_row`. `exists` says whether a cell names a file that is there."""
    if name.lower().endswith(JSON_LINES):
        return list_of_records(_json_lines(text, name), name)
    try:
        lines = list(_lines(text, _delimiter(text, is_row, exists)))
    except csv.Error as error:
        raise InputError(f"{name} is not a CSV file ({error}); check its quotes") from error
    first = next((i for i, line in enumerate(lines) if any(map(is_row, line.cells))), None)
    if first is None:
        return None
    titles, start = _header(lines[:first], exists)
    return FileList(name, titles, lines[start:])


def list_of_records(records: Iterable[tuple[int, Mapping[str, Any]]], name: str) -> FileList:
    """From objects and their line numbers. A list of one value counts as that value."""

    def cell(value: Any) -> str:
        value = value[0] if isinstance(value, list) and len(value) == 1 else value
        return "" if value is None or isinstance(value, dict) else str(value).strip()

    places: dict[str, int] = {}
    lines = []
    for number, record in records:
        own = {places.setdefault(key, len(places)): cell(value) for key, value in record.items()}
        lines.append(Line(number, [own.get(place, "") for place in range(len(places))], number))
    return FileList(name, list(places), lines)


def names_a_file(cell: str, exists: Test) -> bool:
    return bool((_LIKE_A_PATH.fullmatch(cell) and not is_document(cell)) or (cell and exists(cell)))


def _json_lines(text: str, name: str) -> Iterator[tuple[int, Mapping[str, Any]]]:
    for number, line in enumerate(io.StringIO(text), 1):
        try:
            record = json.loads(line) if line.strip() else {}
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise InputError(f"line {number} of {name} is not a JSON object; put one on each line")
        if record:
            yield number, record


def _lines(text: str, delimiter: str) -> Iterator[Line]:
    for line in split_lines(io.StringIO(text), delimiter):
        # A cell may span lines, but one that takes in other rows' files has swallowed those rows.
        if any("\n" in c and any(map(is_media, re.split("[\n,;\t|]", c))) for c in line.cells):
            raise csv.Error(f"a quote before line {line.number} is never closed")
        yield line


def _delimiter(text: str, is_row: Test, exists: Test) -> str:
    """The right delimiter leaves whole cells that name files, best of all files that exist."""
    scores = {}
    for delimiter in DELIMITERS:
        cells = [c for line in islice(_lines(text, delimiter), LINES_TO_SNIFF) for c in line.cells]
        if paths := list(filter(is_row, cells)):
            scores[delimiter] = sum(map(exists, paths)), len(paths), len(cells)
    # Spaces also occur in names, so they count as delimiters only if nothing else works.
    return max(scores, key=scores.__getitem__, default=" ")


def _header(above: list[Line], exists: Test) -> tuple[list[str], int]:
    """The header, and the number of lines before the rows. A title above the header is dropped.

    `above` has the lines before the first image or sound file, which may list other files. The
    header is the nearest line with a known column name, or else the one above all rows.
    """
    start = len(above)
    is_row = [any(names_a_file(cell, exists) for cell in line.cells) for line in above]
    words = [list(map(plain_name, line.cells)) for line in above]
    for number in reversed(range(start)):
        known = (PATH_HEADERS | LABEL_HEADERS | {"id"}).intersection(words[number])
        # A row's label may be a word such as "target", but a header has a name for its paths too.
        if known and (not is_row[number] or known & PATH_HEADERS):
            return above[number].cells, number + 1
    while start and is_row[start - 1]:
        start -= 1
    has_header = start and sum(map(bool, words[start - 1])) > 1
    return above[start - 1].cells if has_header else [], start
