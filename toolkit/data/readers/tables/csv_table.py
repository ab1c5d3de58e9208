"""Read a table from a CSV file, as a program or a spreadsheet saves it, a few rows at a time."""

import csv
import gzip
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, cast

import numpy as np

from .....detector.errors import InputError
from .....detector.tensors import Array
from ...text_files import text_lines
from ..delimited import DELIMITERS, LINES_TO_SNIFF, Line, LinesCopy, split_lines
from ..sources import ReadRequest, TableChunk, TableSource
from .conversion import CELLS_AT_ONCE, require_few_columns
from .numbers import decimal_mark, is_number, marks_of, numbers_in

_CELLS_TO_SNIFF = 20_000


def read_csv_table(path: Path, request: ReadRequest) -> TableSource:
    table = CsvTable(path)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    copy = LinesCopy(str(path), suffix, table.text, table.lines_of)
    return TableSource(str(path), table.header, table.chunks, table.numbers, clean_copy=copy)


class CsvTable:
    """A CSV file whose delimiter and header have been found. A title above them is dropped."""

    def __init__(self, path: Path) -> None:
        self._path = path
        head = list(islice(self.text(), LINES_TO_SNIFF))
        samples = {delimiter: _sample(head, delimiter) for delimiter in DELIMITERS + " "}
        self._delimiter = max(DELIMITERS, key=lambda each: _fitness(samples[each]))
        # Spaces also occur in text, so they count as delimiters only if nothing else works.
        if not any(_fitness(samples[self._delimiter])):
            self._delimiter = " "
        if not any(_fitness(lines := samples[self._delimiter])):
            raise InputError(
                f"{path} names no image or sound file, and holds no table of numbers. "
                "If it lists files by their ids, give their folder as the data, and it as --labels"
            )
        width = _usual_width(lines)
        require_few_columns(width, path)
        self._titles, self._start = _header(lines, width)
        self.header = self._titles.cells[: _width(self._titles)] if self._titles else []
        self.header += [""] * (width - len(self.header))

    def text(self) -> Iterator[str]:
        is_packed = self._path.name.lower().endswith(".gz")
        file = cast(IO[bytes], gzip.open(self._path)) if is_packed else self._path.open("rb")  # noqa: SIM115
        return text_lines(file, self._path)

    def lines_of(self, names: Collection[str]) -> Iterator[Line]:
        return (line for number, line in enumerate(self._rows()) if str(number) in names)

    def chunks(self, places: Sequence[int]) -> Iterator[TableChunk]:
        rows, width = self._rows(), len(self.header)
        while lines := list(islice(rows, max(CELLS_AT_ONCE // width, 1))):
            cells = np.full((len(lines), width), "", object)
            for row, line in zip(cells, lines, strict=True):
                row[: len(line.cells)] = line.cells[:width]
            places_in_file = [f"line {line.number} of {self._path}" for line in lines]
            yield TableChunk([cells[:, i] for i in places], len(lines), places_in_file.__getitem__)

    def numbers(self, cells: Array) -> Array:
        joined = "".join(cells)
        return numbers_in(cells, self._mark if "," in joined or "." in joined else ".")

    @cached_property
    def _mark(self) -> str:
        """The file's decimal mark. Where commas part the cells, 1.234 has decimals."""
        if mark := decimal_mark(cell for line in self._rows() for cell in line.cells):
            return mark
        for line in self._rows():
            for title, cell in zip(self.header, line.cells, strict=False):
                if ("," in cell or ("." in cell and self._delimiter != ",")) and marks_of(cell):
                    raise InputError(
                        f"line {line.number} of {self._path} has '{cell}'"
                        + f" in the column '{title}'" * bool(title)
                        + ", and nothing shows whether that has decimals or thousands; save the "
                        "table with commas between cells, decimal points and no thousands marks"
                    )
        return "."

    def _rows(self) -> Iterator[Line]:
        width, titles = len(self.header), self._titles and self._titles.cells
        try:
            for line in split_lines(self.text(), self._delimiter):
                # Files that were joined end to end repeat their header.
                if line.number < self._start or line.cells == titles:
                    continue
                # A cell may span lines, but one that takes in whole rows has swallowed them.
                spanning = (c for c in line.cells if "\n" in c) if line.number > line.first else ()
                if any(cell.count(self._delimiter) >= max(width - 1, 1) for cell in spanning):
                    raise csv.Error(f"a quote on line {line.first} is never closed")
                if any(line.cells[width:]):
                    raise InputError(
                        f"line {line.number} of {self._path} has {_width(line)} cells, and the "
                        f"table {width} columns; put quotes round a cell that holds the delimiter"
                    )
                yield line
        except csv.Error as error:
            raise InputError(
                f"{self._path} is not a CSV file ({error}); check its quotes"
            ) from error


def _sample(head: list[str], delimiter: str) -> list[Line]:
    lines, cells = [], 0
    try:
        for line in split_lines(head, delimiter):
            lines.append(line)
            if (cells := cells + len(line.cells)) > _CELLS_TO_SNIFF and len(lines) > 8:
                break
    except csv.Error:
        pass  # With the wrong delimiter, a whole line may be one overlong cell.
    return lines


def _fitness(lines: list[Line]) -> tuple[bool, float]:
    """Whether the rows have several cells, and the share of the text that lies in numbers.

    The right delimiter leaves numbers whole. But 100,200,300 is one number if it is not split.
    """
    cells = [cell for line in lines for cell in line.cells]
    length = sum(map(len, cells)) or 1
    return _usual_width(lines) > 1, sum(len(cell) for cell in cells if is_number(cell)) / length


def _width(line: Line) -> int:
    return max(place for place, cell in enumerate(line.cells, 1) if cell)


def _usual_width(lines: list[Line]) -> int:
    widths = Counter(_width(line) for line in lines if any(map(is_number, line.cells)))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _header(lines: list[Line], width: int) -> tuple[Line | None, int]:
    """The header, if there is one, and the number of the line on which the rows begin."""
    numeric = [sum(map(is_number, line.cells)) for line in lines]
    usual = Counter(count for count in numeric if count).most_common(1)[0][0]
    counting = [str(place) for place in range(width)]  # As pandas heads unnamed columns.

    def filled(line: Line) -> int:
        return sum(map(bool, line.cells))

    def is_row(line: Line, count: int) -> bool:
        is_counting = width > 2 and line.cells[: width - 1] in (counting[:-1], ["", *counting[:-2]])
        return 2 * count > usual and 2 * filled(line) > width and not is_counting

    first = next((i for i, pair in enumerate(zip(lines, numeric, strict=True)) if is_row(*pair)), 0)
    fullest = max(lines[:first], key=filled, default=None)
    if fullest and filled(fullest) >= max(width - 1, min(width, 2)):
        return fullest, fullest.number + 1
    return None, lines[first].first
