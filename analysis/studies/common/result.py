"""A study's results, and the files that hold them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .... import __version__
from ....toolkit.reports.csv_files import as_text, csv_lines
from ....toolkit.reports.folder import REPORT, OutputFolder
from ....toolkit.reports.render import render
from .folder import STUDY, replace_results
from .glossary import meanings

Record = dict[str, Any]
Measures = dict[str, float | None]
"""None where a measure does not apply, or has no rows to be taken on."""


@dataclass(frozen=True)
class Grid:
    """A table for people. The first cell of each row is its name."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Section:
    title: str
    text: str
    grid: Grid | None = None
    plots: Mapping[str, str] = field(default_factory=dict)
    """Each plot's data URI, under its description."""
    brief: bool = False
    """The terminal shows the grid too."""


@dataclass(frozen=True)
class StudyResult:
    study: str
    summary: str
    settings: Record
    tables: Mapping[str, Sequence[Record]]
    """Each becomes a CSV file. All records of one table have the same keys."""
    sections: Sequence[Section]
    warnings: Sequence[str]
    files: Mapping[str, Path] = field(default_factory=dict)
    """Further results, by their names, as they lie in the cache."""

    def report(self) -> Record:
        head = STUDY.versioned({"nccr": __version__, "study": self.study})
        rest = {name: getattr(self, name) for name in ("summary", "settings", "warnings", "tables")}
        rest["files"] = self._file_names
        text = json.dumps(head | rest, allow_nan=False, default=lambda value: value.item())
        plain: Record = json.loads(text)
        return plain

    @property
    def _file_names(self) -> list[str]:
        return [*(f"{name}.csv" for name, records in self.tables.items() if records), *self.files]

    def write(self, folder: OutputFolder) -> None:
        tables = {f"{name}.csv": _csv(records) for name, records in self.tables.items() if records}
        names = {str(r["measure"]) for t in self.tables.values() for r in t if "measure" in r}
        files = [REPORT, *self._file_names]
        page = render("study.html", outcome=self, meanings=meanings(names), files=files)
        replace_results(folder, self.report(), page, {**tables, **self.files})


def tidy(measures: Mapping[str, float | None], **keys: object) -> list[Record]:
    return [{**keys, "measure": name, "value": value} for name, value in measures.items()]


def pivot(records: Iterable[Record], down: str, across: str) -> Grid:
    cells = {(str(record[down]), str(record[across])): record["value"] for record in records}
    rows, columns = (list(dict.fromkeys(key[axis] for key in cells)) for axis in (0, 1))
    return Grid(
        [down.capitalize(), *columns],
        [[row, *(shown(cells.get((row, column))) for column in columns)] for row in rows],
    )


def leaders(values: Mapping[str, float]) -> str:
    """Whatever has the highest value, with all that tie with it."""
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
