"""A study's result, and the tidy tables that it is made of."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .... import __version__
from ....toolkit.reports.csv_files import as_text, csv_lines
from ....toolkit.reports.folder import REPORT, OutputFolder
from ....toolkit.reports.render import render
from . import plots
from .folder import STUDY, replace_results
from .glossary import meanings

Record = dict[str, Any]
"""One row of a table."""
Measures = dict[str, float | None]
"""Values by their measures' names. None means that a measure does not apply, or had no rows."""


@dataclass(frozen=True)
class StudyResult:
    """What a study found. The runner fills in `study` and `warnings`."""

    summary: str
    settings: Record
    tables: Mapping[str, Sequence[Record]]
    """Each becomes a CSV file. All records of one table have the same keys."""
    overview: list[list[str]]
    """The table that the terminal shows and the page starts with. Its first row is its header."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """Files of the cache to copy to the output folder, by the names that they get there."""
    page: Mapping[str, Any] = field(default_factory=dict)
    """What the study's template needs beside the report."""
    study: str = ""
    warnings: Sequence[str] = ()

    def report(self) -> Record:
        report = STUDY.versioned({"nccr": __version__, "study": self.study})
        report |= {key: getattr(self, key) for key in ("summary", "settings", "warnings", "tables")}
        report["files"] = [*(f"{k}.csv" for k, rows in self.tables.items() if rows), *self.files]
        # The round trip turns tuples and NumPy's scalars into what report.json will hold.
        plain: Record = json.loads(json.dumps(report, allow_nan=False, default=lambda v: v.item()))
        return plain

    def write(self, folder: OutputFolder) -> None:
        report = self.report()
        names = {r["measure"] for table in self.tables.values() for r in table if "measure" in r}
        page = render(
            f"study_{self.study}.html",
            report=report,
            tables=report["tables"],
            overview=self.overview,
            meanings=meanings(names),
            files=[REPORT, *report["files"]],
            plots=plots,
            pivot=pivot,
            only=only,
            **self.page,
        )
        tables = {f"{name}.csv": _csv(records) for name, records in self.tables.items() if records}
        replace_results(folder, report, page, {**tables, **self.files})


def tidy(measures: Mapping[str, float | None], **keys: object) -> list[Record]:
    """One record for each measure, with `keys` as its first columns."""
    return [{**keys, "measure": name, "value": value} for name, value in measures.items()]


def only(records: Iterable[Record], *starts: str) -> list[Record]:
    """The records of the measures whose names start with one of these."""
    return [record for record in records if record["measure"].startswith(starts)]


def pivot(records: Iterable[Record], down: str, across: str) -> list[list[str]]:
    """A table for people: a header, and a row for each value in the column `down`."""
    cells = {(str(record[down]), str(record[across])): record["value"] for record in records}
    rows, columns = (list(dict.fromkeys(key[axis] for key in cells)) for axis in (0, 1))
    body = ([row, *(shown(cells.get((row, column))) for column in columns)] for row in rows)
    return [[down.capitalize(), *columns], *body]


def leaders(values: Mapping[str, float]) -> str:
    """The name with the highest value, or all that tie for it, as "a, b and c"."""
    *rest, last = (name for name, value in values.items() if value == max(values.values()))
    return f"{', '.join(rest)} and {last}" if rest else last


def shown(value: float | None) -> str:
    if value is None:
        return "-"
    if abs(value) >= 1e7:
        return f"{value:.2e}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _csv(records: Sequence[Record]) -> bytes:
    cells = ([as_text(v) if isinstance(v, str) else v for v in r.values()] for r in records)
    return csv_lines([list(records[0]), *cells])
