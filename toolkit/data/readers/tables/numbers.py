"""Read numbers as spreadsheets write them: with a decimal point or comma, and perhaps in groups."""

import re
from collections.abc import Iterable

import numpy as np

from .....detector.tensors import Array

_TRUTHS = {"true": 1.0, "false": 0.0}
_SPACES = "[ '\u2019\u00a0\u202f]"


def _pattern(mark: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{3}})+|(?:{_SPACES}[0-9]{{3}})+)"
    digits = rf"(?:{grouped}|[0-9]+)(?:{mark}[0-9]*)?|{mark}[0-9]+"
    return re.compile(rf"[-+\u2212]?(?:{digits})(?:[eE][-+]?[0-9]+)?")


_PATTERNS = {".": _pattern(r"\.", ","), ",": _pattern(",", r"\.")}
"""By the decimal mark."""


def marks_of(cell: str) -> list[str]:
    """The decimal marks with which this cell is a number. 1,234 is one with either."""
    return [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(cell)]


def is_number(cell: str) -> bool:
    return bool(marks_of(cell)) or cell.lower() in _TRUTHS


def decimal_mark(cells: Iterable[str]) -> str | None:
    """That of the first cell that is a number with only one of the two."""
    return next((marks[0] for marks in map(marks_of, cells) if len(marks) == 1), None)


def numbers_in(cells: Array, mark: str = ".") -> Array:
    """float64, with NaN where a cell is no number."""
    try:
        if mark == "." and "_" not in "".join(cells):  # Python would read 1_0 as ten.
            return cells.astype(np.float64)
    except ValueError:
        pass
    pattern, plain = _PATTERNS[mark], str.maketrans({mark: ".", "\u2212": "-"})
    unwanted = re.compile(f"[^-+\u22120-9eE{mark}]")
    return np.array(
        [
            float(unwanted.sub("", cell).translate(plain))
            if pattern.fullmatch(cell)
            else _TRUTHS.get(cell.lower(), np.nan)
            for cell in cells
        ]
    )
