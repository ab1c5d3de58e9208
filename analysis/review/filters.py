"""Which rows a page shows, as its address says it."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

import pydantic

from .entries import UNMARKED, Entry
from .groups import Group
from .index import Snapshot


def _in_utc(time: datetime) -> datetime:
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


_Time = Annotated[datetime, pydantic.AfterValidator(_in_utc)]


class Filters(pydantic.BaseModel, frozen=True):
    """The query of a page's address."""

    by: Literal["incident", "mark", "duplicates", "caller", "class", "none"] = "incident"
    group: str | None = None
    reason: str | None = None
    answer: int | None = None
    caller: str | None = None
    """A caller's address. If none has it, a part of an address, or of any header or id."""
    marked: Literal["unmarked", "attack", "harmless"] | None = None
    since: _Time | None = None
    until: _Time | None = None
    seen: int | None = None
    """The highest number of a row that the page had at first. Later rows are left out."""
    page: pydantic.PositiveInt = 1

    def query(self, **changes: Any) -> str:
        """These filters with some changed. It is of their first page, unless that is changed."""
        values = self.model_dump(exclude_defaults=True, exclude={"page", "seen"}) | changes
        texts = {
            name: f"{value:%Y-%m-%dT%H:%M:%S}" if isinstance(value, datetime) else value
            for name, value in values.items()
            if value is not None
        }
        return f"?{urlencode(texts)}"

    @property
    def narrows(self) -> bool:
        return bool(self.model_dump(exclude_defaults=True, exclude={"by", "group", "page"}))

    def groups(self, snapshot: Snapshot) -> list[Group]:
        """With only the rows that pass. Groups are formed of all rows, so filters change none."""
        named = (g for g in snapshot.groupings.get(self.by, []) if self.group in (None, g.key))
        passing = self._filter(snapshot)
        return [Group(g.kind, g.key, rows) for g in named if (rows := passing(g.rows))]

    def rows(self, snapshot: Snapshot) -> list[Entry]:
        """Oldest first."""
        if self.group is None:
            return self._filter(snapshot)(snapshot.entries)
        return [each for group in self.groups(snapshot) for each in group.rows]

    def _filter(self, snapshot: Snapshot) -> Callable[[Iterable[Entry]], list[Entry]]:
        callers = {group.rows[0].caller for group in snapshot.groupings["caller"]}
        return partial(self._passing, is_caller=self.caller in callers)

    def _passing(self, entries: Iterable[Entry], *, is_caller: bool) -> list[Entry]:
        mark = UNMARKED if self.marked == "unmarked" else self.marked
        return [
            each
            for each in entries
            if self.reason in (None, each.log.reason)
            and self.answer in (None, each.log.prediction)
            and (self.seen is None or each.number <= self.seen)
            and mark in (None, each.mark)
            and (self.since is None or each.time >= self.since)
            and (self.until is None or each.time < self.until)
            and (self.caller is None or self.caller.lower() in each.caller_text)
            and (not is_caller or each.caller == self.caller)
        ]
