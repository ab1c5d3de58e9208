"""The review's pages and files, each as bytes."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from ...detector.bundle.store import bundle_id
from ...detector.detector import Detector, bundle_of
from ...detector.errors import InputError, UnreadableError
from ...detector.tensors import Array
from ...toolkit.reports.render import fill
from . import images
from .displays.base import Display, Drawn
from .displays.sound import SoundDisplay
from .displays.tables import ShownField, TableDisplay
from .entries import Entry
from .evidence import SIGNALS, Evidence, evidence_maps, evidence_of
from .filters import Filters
from .groups import GROUPINGS, Group
from .index import QuarantineIndex
from .timeline import timeline_of

ROWS_PER_PAGE, GROUPS_PER_PAGE = 60, 20
_ROWS_TO_AVERAGE, _ROWS_TO_PREVIEW, _FIELDS_TO_PREVIEW = 48, 8, 5

_D = TypeVar("_D", bound=Display)


class ReviewPages:
    """Raises `UnreadableError` for a row that is not there, or that has no such file."""

    def __init__(
        self, detector: Detector, path: Path, index: QuarantineIndex, classes: Sequence[str] = ()
    ) -> None:
        """`path` is the bundle's file."""
        self._detector, self._path, self.index = detector, path, index
        known = bundle_of(detector).shown_names
        self.names = list(map(str, classes)) or known
        if len(self.names) != len(known):
            raise InputError(
                f"--classes has {len(classes)} names, and the model {len(known)} classes"
            )
        self._bundle_id = bundle_id(path)
        self._evidence = lru_cache(4096)(self._run_again)
        self._maps = lru_cache(64)(self._cover)

    def listing(self, filters: Filters) -> bytes:
        snapshot = self.index.refresh()
        rows, groups = filters.rows(snapshot), filters.groups(snapshot)
        shows_rows = filters.group is not None or filters.by == "none"
        items, size = (rows[::-1], ROWS_PER_PAGE) if shows_rows else (groups, GROUPS_PER_PAGE)
        pages = max(-(-len(items) // size), 1)
        page = min(filters.page, pages)
        return self._fill(
            "review_list.html",
            filters=filters,
            snapshot=snapshot,
            seen=max((each.number for each in snapshot.entries), default=0),
            groupings=GROUPINGS,
            reasons=sorted({(each.log.reason,) * 2 for each in snapshot.entries}),
            answers=[
                (i, self.names[i]) for i in sorted({e.log.prediction for e in snapshot.entries})
            ],
            selected=Group("rest", "", rows),
            group=groups[0] if filters.group is not None and groups else None,
            timeline=timeline_of(rows) if rows else [],
            shows_rows=shows_rows,
            items=items[(page - 1) * size : page * size],
            page=page,
            pages=pages,
        )

    def row(self, number: int, filters: Filters) -> bytes:
        """`filters` are those of the list that it was opened from."""
        snapshot = self.index.refresh()
        entry, rows = self._entry(number), filters.rows(snapshot)
        row = self.index.read(entry)
        return self._fill(
            "review_row.html",
            filters=filters,
            entry=entry,
            older=next((each for each in reversed(rows) if each.name < entry.name), None),
            newer=next((each for each in rows if each.name > entry.name), None),
            evidence=self._evidence(entry),
            meanings=SIGNALS,
            extremes=(float(row.x.min()), float(row.x.max())),
            gate=bundle_of(self._detector).scorer.gate,
            is_other_bundle=entry.log.bundle != self._bundle_id,
        )

    def signal(self, number: int) -> bytes:
        return self._fill("review_signal.html", evidence=self._evidence(self._entry(number)))

    def picture(self, number: int, *, small: bool) -> bytes:
        return images.png(
            self._picture(self._entry(number)), images.THUMBNAIL_SIDE if small else None
        )

    def mean_picture(self, numbers: Sequence[int]) -> bytes:
        pictures = []
        for number in numbers[:_ROWS_TO_AVERAGE]:
            with suppress(UnreadableError):
                pictures.append(self._picture(self._entry(number)))
        if not pictures:
            raise UnreadableError("these rows have expired")
        return images.mean_png(pictures)

    def heat_map(self, number: int, name: str) -> bytes:
        entry = self._entry(number)
        return images.heat_png(self._picture(entry), self._maps(entry)[name])

    def sound(self, number: int) -> bytes:
        return self._display(SoundDisplay).wave(self.index.read(self._entry(number)).x[0])

    def message(self, text: str) -> bytes:
        return self._fill("review_message.html", text=text)

    def _fill(self, template: str, **values: Any) -> bytes:
        return fill(
            template,
            bundle=self._path.name,
            folder=self.index.folder,
            display=self.index.display,
            names=self.names,
            fields_of=self._fields,
            preview_of=self._preview,
            spread_out=_spread_out,
            numbers_by_mark=_numbers_by_mark,
            to_preview=_ROWS_TO_PREVIEW,
            to_average=_ROWS_TO_AVERAGE,
            **values,
        )

    def _entry(self, number: int) -> Entry:
        if entry := self.index.entry(number):
            return entry
        raise UnreadableError("it is no longer in the quarantine")

    def _display(self, kind: type[_D] | Any) -> _D:
        if not isinstance(display := self.index.display, kind):
            raise UnreadableError("these rows have no such file")
        return display

    def _picture(self, entry: Entry) -> Array:
        display: Drawn = self._display(Drawn)
        return display.picture(self.index.read(entry).x[0])

    def _fields(self, entry: Entry) -> list[ShownField]:
        try:
            return self._display(TableDisplay).fields(self.index.read(entry), entry.log.prediction)
        except UnreadableError:
            return []

    def _preview(self, entry: Entry) -> list[ShownField]:
        """The fields behind the flag, and then those that lie furthest out."""
        named = entry.log.columns
        fields = sorted(
            self._fields(entry), key=lambda f: (f.name not in named, -abs(f.distance or 0))
        )
        return fields[:_FIELDS_TO_PREVIEW]

    def _run_again(self, entry: Entry) -> Evidence:
        return evidence_of(self._detector, self.index.read(entry))

    def _cover(self, entry: Entry) -> dict[str, Array]:
        return evidence_maps(self._detector, self._display(Drawn), self.index.read(entry))


def _numbers_by_mark(rows: Sequence[Entry]) -> dict[str, list[str]]:
    numbers = defaultdict(list)
    for each in rows:
        numbers[each.mark].append(str(each.number))
    return numbers


def _spread_out(rows: Sequence[Entry], most: int) -> Sequence[Entry]:
    """Some of the rows, from first to last."""
    count = min(most, len(rows))
    return [rows[place * len(rows) // count] for place in range(count)]
