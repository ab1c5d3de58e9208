"""Split the lines of a CSV file into cells, and copy such a file without some of its lines."""

import csv
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ....detector.files import FileGroup

DELIMITERS = ",;\t|"
LINES_TO_SNIFF = 200
LABEL_HEADERS = frozenset(
    {"label", "labels", "class", "classid", "classname", "labelid", "category", "target", "y"}
)
COUNTER_HEADERS = frozenset({"", "id", "index", "row", "rownames", "no", "nr", "unnamed0"})
"""Both are as `plain_name` spells them."""


class Line(NamedTuple):
    """A row of cells, and the numbers of the lines of the file on which it ends and begins."""

    number: int
    cells: list[str]
    first: int

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def split_lines(text: Iterable[str], delimiter: str) -> Iterator[Line]:
    """Empty rows are passed over. Raises `csv.Error`."""
    reader, last = csv.reader(text, delimiter=delimiter, skipinitialspace=True), 0
    for row in reader:
        if any(cells := [cell.strip() for cell in row]):
            yield Line(reader.line_num, cells, last + 1)
        last = reader.line_num


@dataclass(frozen=True)
class LinesCopy:
    """A `CleanCopy` of a list or a table, in which every other line stays as it is."""

    name: str
    suffix: str
    text: Callable[[], Iterable[str]]
    lines_of: Callable[[Collection[str]], Iterable[Line]]
    """Gives the lines that hold the rows with these names."""
    lists_files: bool = False

    def takes(self, target: Path) -> bool:
        return target.suffix.lower() == self.suffix

    def wanted(self) -> str:
        return f"a {self.suffix} file"

    def write(self, files: FileGroup, target: Path, dropped: Collection[str]) -> str:
        gone = {n for line in self.lines_of(dropped) for n in range(line.first, line.number + 1)}
        with files.open(target) as file:
            file.writelines(line.encode() for n, line in enumerate(self.text(), 1) if n not in gone)
        still_there = (
            " The suspects' files are still in the folder. Move them out too if your loader reads "
            "files that are not listed, and before you scan the folder again."
        )
        return f"Use it in the place of {self.name}.{still_there * self.lists_files * bool(gone)}"
