"""Group flagged rows, so that a campaign reads as one incident."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import TypeVar

from .entries import Entry
from .patterns import shared_marks

GROUPINGS = {
    "incident": "Incidents",
    "mark": "Shared mark",
    "duplicates": "Near-duplicates",
    "caller": "Caller",
    "class": "Target class",
}
FEWEST_IN_AN_INCIDENT = 5
PAUSE = timedelta(minutes=10)
"""A caller's rows that lie further apart belong to two incidents."""
_NEARLY_ALL = 0.9

_T = TypeVar("_T", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Group:
    """Rows that have something in common, oldest first."""

    kind: str
    """A key of `GROUPINGS`, or "rest" for the rows that are in no incident."""
    key: str
    """It finds the group again among those of its grouping, even after more rows have come."""
    rows: Sequence[Entry]

    @cached_property
    def callers(self) -> Counter[str]:
        return Counter(each.caller for each in self.rows)

    @cached_property
    def classes(self) -> Counter[int]:
        return Counter(each.log.prediction for each in self.rows)

    @cached_property
    def reasons(self) -> Counter[str]:
        return Counter(each.log.reason for each in self.rows)

    def nearly_all(self, counts: Counter[_T]) -> _T | None:
        """The value that nearly all of the rows have, if there is one."""
        [(value, count)] = counts.most_common(1)
        return value if count >= _NEARLY_ALL * len(self.rows) else None


def groupings_of(entries: Sequence[Entry], pattern_cells: int) -> dict[str, list[Group]]:
    """The groups of each of `GROUPINGS`, largest first. `entries` are oldest first."""
    marks = [
        Group("mark", f"mark-{rows[0].number}", rows)
        for rows in shared_marks(entries, pattern_cells)
    ]
    duplicates = _by("duplicates", entries, lambda each: each.original)
    found = {
        "mark": marks,
        "duplicates": [group for group in duplicates if len(group.rows) > 1],
        "caller": _by("caller", entries, lambda each: each.caller),
        "class": _by("class", entries, lambda each: each.log.prediction),
    }
    found = {name: _largest_first(groups) for name, groups in found.items()}
    return {"incident": _incidents(entries, found), **found}


def _incidents(entries: Sequence[Entry], found: dict[str, list[Group]]) -> list[Group]:
    """Each row is in one. A shared mark claims its rows first, and then the largest groups do.

    A caller says little if it is the only one, as behind a gateway, so then it comes last.
    """
    bursts = [burst for caller in found["caller"] for burst in _bursts(caller)]
    candidates = [*found["duplicates"], *bursts]
    if len(found["caller"]) > 1:
        candidates = _largest_first(candidates)
    taken: set[Entry] = set()
    incidents = []
    for group in (*found["mark"], *candidates):
        rows = [each for each in group.rows if each not in taken]
        if len(rows) >= FEWEST_IN_AN_INCIDENT:
            incidents.append(Group(group.kind, group.key, rows))
            taken.update(rows)
    rest = [each for each in entries if each not in taken]
    return _largest_first(incidents) + [Group("rest", "rest", rest)] * bool(rest)


def _bursts(caller: Group) -> list[Group]:
    runs: list[list[Entry]] = []
    for each in caller.rows:
        if not runs or each.time - runs[-1][-1].time > PAUSE:
            runs.append([])
        runs[-1].append(each)
    return [Group("caller", f"burst-{run[0].number}", run) for run in runs]


def _by(kind: str, entries: Iterable[Entry], value: Callable[[Entry], object]) -> list[Group]:
    rows = defaultdict(list)
    for each in entries:
        rows[value(each)].append(each)
    return [Group(kind, f"{kind}-{shared}", own) for shared, own in rows.items()]


def _largest_first(groups: Iterable[Group]) -> list[Group]:
    return sorted(groups, key=lambda group: -len(group.rows))
