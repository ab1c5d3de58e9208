"""Tell which columns of a list have its files, its splits and its labels."""

from collections import defaultdict
from dataclasses import dataclass

from .....detector.errors import InputError
from .....detector.preprocessing.columns import plain_name
from ....lists import first_few
from ....reports.csv_files import from_text
from ...splits import find_split_column
from ..delimited import COUNTER_HEADERS, LABEL_HEADERS, Line
from .parsing import PATH_HEADERS, FileList, Test

_YES, _NO = frozenset({"1", "1.0", "1,0", "true"}), frozenset({"", "0", "0.0", "0,0", "false"})
_NO_CLASS = ("unlabeled", "unlabelled")
"""Roboflow gives the rows without a class a column of their own."""
_ONE_HOT_SHARE = 0.8
"""Columns of ones and zeros are the classes if this share of the rows have just one 1."""


@dataclass(frozen=True)
class ListedLabels:
    """The label of each of a list's rows, with "" for none."""

    texts: list[str]
    is_headed: bool
    """Whether the header says that they are labels, and they are not merely all that was left."""
    is_one_hot: bool = False
    notes: tuple[str, ...] = ()


class ListColumns:
    """A list, with the column of its files found. `is_row` says whether a cell names one."""

    def __init__(self, found: FileList, is_row: Test) -> None:
        self._list, self._header = found, found.header
        self.files = self._file_column(is_row)
        self.rows = [line for line in found.lines if is_row(line.cell(self.files))]
        self._split_column, self.splits = find_split_column(
            self._header, lambda name: self._values(self._header.index(name))
        )

    def labels(self, asked: str | None) -> ListedLabels | None:
        """From the column that was `asked` for, or else from the only one that could have them."""
        filled = {i for line in self.rows for i, cell in enumerate(line.cells) if cell}
        free = sorted(filled - {self.files, self._split_column})
        flags = [i for i in free if self._title(i) and self._is_flag(i)]
        one_hot = self._one_hot(flags)
        if asked is not None:
            column = self._named(asked)
            if one_hot and len(flags) > 2 and column in flags:
                raise InputError(
                    f"{self._list.name} has a column for each class, and '{asked}' alone would "
                    "merge the others into one; leave the column out, and all are read"
                )
            return ListedLabels(self._values(column), True)
        if self._header:
            self._refuse_long_lines()
            free = [i for i in free if self._header[i] not in COUNTER_HEADERS]
        headed = [i for i in free if self._title(i) == "label"]
        headed = headed or [i for i in free if self._title(i) in LABEL_HEADERS]
        if one_hot and set(headed) <= set(flags):
            return one_hot
        if not headed and len(flags) == len(free) > 2:
            raise InputError(
                f"{self._list.name} gives many rows several classes, or none, and nccr needs one "
                "for each; add a column headed label that has it"
            )
        if len(columns := headed or free) > 1:
            raise InputError(
                f"{self._list.name} could have its labels in {self._described(columns)}; "
                "head the one to use with label, or name it with --labels"
            )
        return ListedLabels(self._values(columns[0]), bool(headed)) if columns else None

    def _file_column(self, is_row: Test) -> int:
        """Of the columns that are full of different files, the only one or the one headed so."""
        named: dict[int, set[str]] = defaultdict(set)
        for line in self._list.lines:
            for place, cell in enumerate(line.cells):
                if is_row(cell):
                    named[place].add(cell)
        if not named:
            raise InputError(f"{self._list.name} names no image or sound file")
        most = max(map(len, named.values()))
        columns = sorted(place for place, cells in named.items() if 2 * len(cells) > most)
        # A label or a row's number may happen to be the name of a file too.
        columns = [i for i in columns if self._title(i) not in LABEL_HEADERS] or columns
        for names in ({"path"}, PATH_HEADERS, {"id", "imageid", "imagename"}):
            headed = [i for i in columns if self._title(i) in names]
            if len(headed or columns) == 1:
                return (headed or columns)[0]
        raise InputError(
            f"{self._list.name} has file names in {self._described(columns)}; "
            "head the one to use with path"
        )

    def _one_hot(self, flags: list[int]) -> ListedLabels | None:
        ones = [[i for i in flags if line.cell(i).lower() in _YES] for line in self.rows]
        several = sum(len(own) > 1 for own in ones)
        if len(flags) < 2 or sum(len(own) == 1 for own in ones) < _ONE_HOT_SHARE * len(ones):
            return None
        names = {i: "" if self._title(i) in _NO_CLASS else self._list.titles[i] for i in flags}
        note = f"{self._list.name} gives {several:,} rows several classes, so they have no label."
        texts = [names[own[0]] if len(own) == 1 else "" for own in ones]
        return ListedLabels(texts, True, True, (note,) * bool(several))

    def _is_flag(self, column: int) -> bool:
        return all(
            line.cell(column).lower() in _YES or line.cell(column).lower() in _NO
            for line in self.rows
        )

    def _refuse_long_lines(self) -> None:
        if long := [line.number for line in self.rows if any(line.cells[len(self._header) :])]:
            raise InputError(
                f"line {long[0]} of {self._list.name} has more cells than the header; "
                "put quotes round a cell that holds the delimiter"
            )

    def _named(self, name: str) -> int:
        if plain_name(name) and plain_name(name) in self._header:
            return self._header.index(plain_name(name))
        if name.isdecimal() and int(name):
            return int(name) - 1
        raise InputError(
            f"{self._list.name} has no column '{name}'; give --labels a column's name, or its "
            "number from 1"
        )

    def _values(self, column: int) -> list[str]:
        return [from_text(line.cell(column)) for line in self.rows]

    def _title(self, column: int) -> str:
        return Line(0, self._header, 0).cell(column)

    def _described(self, columns: list[int]) -> str:
        names = [f"{i + 1} ({self._title(i)})" if self._title(i) else str(i + 1) for i in columns]
        return f"columns {first_few(names, 6, ' and ' if len(names) < 7 else ', ')}"
