"""Write CSV that a spreadsheet can open safely."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_OTHER_DELIMITERS = re.compile("[;\t\r]")


def as_text(name: str, guard: str = "'") -> str:
    """Put `guard` before a name that a spreadsheet would run as a formula. -1 is left as it is."""
    formula = name.lstrip(" ").startswith(_FORMULA_STARTS) and not re.fullmatch("-[0-9]+", name)
    return guard + name if formula else name


def from_text(cell: str) -> str:
    """The name that `as_text` made this cell of."""
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell


def csv_lines(lines: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    # A semicolon is quoted too, or a spreadsheet that splits there could start a formula after it.
    plain, quoted = (
        csv.writer(text, lineterminator="\n", quoting=quoting)
        for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC)
    )
    for line in lines:
        risky = any(isinstance(cell, str) and _OTHER_DELIMITERS.search(cell) for cell in line)
        (quoted if risky else plain).writerow(line)
    return text.getvalue().encode(errors="backslashreplace")
