"""The records that the fronts, the data plane and the monitoring pass to each other."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..detector.batch import Batch
from ..detector.result import Result

Headers = Sequence[tuple[str, str | bytes]]


@dataclass
class Caller:
    """The client of one call: its address, its headers and how long it will wait."""

    peer: str = ""
    headers: Headers = ()
    deadline: float | None = None
    """On the monotonic clock."""
    trailers: Headers = ()
    """What the upstream sent after its answer, for the front to pass on."""

    def header(self, name: str) -> str:
        return next((str(value) for key, value in self.headers if key == name), "")

    def time_left(self) -> float | None:
        return None if self.deadline is None else max(self.deadline - time.monotonic(), 0)


@dataclass(frozen=True)
class ScoringRequest:
    """The decoded rows of a request, and who sent them."""

    batch: Batch
    request_id: str
    caller: Caller


class RowIdentity(NamedTuple):
    """What identifies a scored row, and the bundle that scored it."""

    sha256: bytes
    fingerprint: int | None
    bundle: str
    """It is kept for each row, since a reload can fall between two slices of a long request."""


@dataclass(frozen=True)
class ScoredRows:
    """The detector's result for some rows, with the identity of each."""

    result: Result
    identities: Sequence[RowIdentity]
