"""The records that the fronts, the data plane and the monitoring pass to each other."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..detector.batch import Batch
from ..detector.result import Result
from ..detector.tensors import Array

Headers = Sequence[tuple[str, str | bytes]]
"""Names in lower case, with their values."""

Action = Literal["answered", "refused", "masked", "unanswered"]
"""What happened to a row, as the log says it."""


@dataclass(slots=True)
class Caller:
    """The client of one call: its address, its headers and how long it will wait."""

    peer: str = ""
    headers: Headers = ()
    deadline: float | None = None
    """On the monotonic clock."""
    reply_headers: Headers = ()
    """What a gRPC upstream sent before its answer, for the front to pass on."""
    trailers: Headers = ()
    """What it sent afterwards."""

    def header(self, name: str) -> str:
        return next((str(value) for key, value in self.headers if key == name), "")

    def time_left(self) -> float | None:
        return None if self.deadline is None else max(self.deadline - time.monotonic(), 0)


class ScoringRequest(NamedTuple):
    """The decoded rows of a request, and who sent them."""

    batch: Batch
    request_id: str
    caller: Caller


class Sketch(NamedTuple):
    """A few numbers that stand for a row when it is compared with others."""

    fingerprint: int
    """Near-duplicates share most of its bits."""
    values: bytes
    """In float32. Rows that lie closer together have closer values."""


class ScoredRow(NamedTuple):
    """One row's verdict and identity. They are plain values, which pass quickly to a supervisor."""

    sha256: bytes
    sketch: Sketch | None
    prediction: int
    lead: float
    """How far the winning logit lies above the next."""
    reason: str
    """Empty unless the row is flagged."""
    p_value: float
    second_opinion: int
    columns: tuple[str, ...]
    """Those that made a table's row be flagged."""
    bundle: str
    """It is kept for each row, since a reload can fall between two slices of a long request."""


class ScoredRows(NamedTuple):
    """The detector's result for some rows: as arrays, and row by row."""

    result: Result
    rows: Sequence[ScoredRow]


class Observation(NamedTuple):
    """What the monitoring is told of one scored request."""

    model: str
    rows: Sequence[ScoredRow]
    action: Action
    """What happened to the flagged rows."""
    request_id: str
    caller: Caller
    inputs: Mapping[int, Mapping[str, Array]]
    """With a quarantine, the inputs of each flagged or sampled row, by its place."""
    sampled: Collection[int] = ()
    """The places of the rows that were drawn for the random sample."""
