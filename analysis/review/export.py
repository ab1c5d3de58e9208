"""Give rows away as a CSV file, or as a zip of their files."""

import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO

from ...detector.errors import UnreadableError
from ...toolkit.reports.csv_files import as_text, csv_lines
from .displays.base import Drawn
from .displays.sound import SoundDisplay
from .displays.tables import ShownField, TableDisplay
from .entries import Entry
from .images import png
from .index import QuarantineIndex

_LOGGED = ("peer", "forwarded_for", "request_id", "x_request_id", "action", "bundle")
_HEADER = (
    "file",
    "time",
    "mark",
    "reason",
    "p_value",
    "class",
    "second_opinion",
    "columns",
    "caller",
)


def rows_csv(entries: Sequence[Entry], names: Sequence[str]) -> bytes:
    """`names` are the classes'."""

    def line(each: Entry) -> list[object]:
        log, second = each.log, each.log.second_opinion
        texts = [names[log.prediction], "" if second is None else names[second]]
        texts += [" ".join(log.columns), each.caller, *(getattr(log, key) for key in _LOGGED)]
        texts.append(json.dumps(log.headers, ensure_ascii=False) if log.headers else "")
        start = [each.name, each.time.isoformat(), each.mark, as_text(log.reason), log.p_value]
        return [*start, *map(as_text, texts)]

    return csv_lines([(*_HEADER, *_LOGGED, "headers"), *map(line, entries)])


def write_zip(
    file: IO[bytes], index: QuarantineIndex, entries: Sequence[Entry], names: Sequence[str]
) -> None:
    """Its `quarantine` folder can be reviewed again. A row that has just expired is left out."""
    display, written, values = index.display, [], list[list[str]]()
    with zipfile.ZipFile(file, "w") as archive:
        for each in entries:
            with suppress(UnreadableError, FileNotFoundError):
                row, path, stem = (
                    index.read(each),
                    index.path(each),
                    each.name.removesuffix(".flagged.npz"),
                )
                archive.writestr(f"quarantine/{path.relative_to(index.folder)}", path.read_bytes())
                written.append(each)
                if isinstance(display, SoundDisplay):
                    archive.writestr(f"sounds/{stem}.wav", display.wave(row.x[0]))
                elif isinstance(display, Drawn):
                    archive.writestr(f"pictures/{stem}.png", png(display.picture(row.x[0])))
                elif isinstance(display, TableDisplay):
                    fields = display.fields(row, each.log.prediction)
                    values += [["file", *(as_text(f.name) for f in fields)]] * (not values)
                    values.append([each.name, *_cells(fields)])
        archive.writestr("rows.csv", rows_csv(written, names))
        if values:
            archive.writestr("values.csv", csv_lines(values))


def _cells(fields: Sequence[ShownField]) -> Iterator[str]:
    """A negative number is no formula."""
    return (as_text(each.value) if each.distance is None else each.value for each in fields)
