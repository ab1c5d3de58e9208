"""What the review keeps in memory of each flagged row."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from urllib.parse import unquote

import pydantic

from ...detector.tensors import Array

UNMARKED = ""


class LogLine(pydantic.BaseModel):
    """What the sidecar recorded with the row. Earlier releases wrote fewer keys."""

    prediction: pydantic.NonNegativeInt
    reason: str
    p_value: float
    second_opinion: pydantic.NonNegativeInt | None = None
    columns: list[str] = []
    probing: bool = False
    action: str = ""
    bundle: str = ""
    peer: str = ""
    forwarded_for: str = ""
    request_id: str = ""
    x_request_id: str = ""
    traceparent: str = ""
    headers: dict[str, str] = {}


@dataclass(eq=False)
class Entry:
    """One flagged row."""

    number: int
    """It stands for the row until the review ends."""
    name: str
    time: datetime
    log: LogLine
    pattern: Array
    original: int
    """The number of the first row of which this is a near-duplicate, or else its own."""
    mark: str = UNMARKED

    @cached_property
    def caller(self) -> str:
        """The address that a proxy gave for the client, or else the peer's, without the port."""
        client = self.log.forwarded_for.partition(",")[0].strip()
        return client or re.sub(r"^ipv[46]:|:[0-9]+$", "", unquote(self.log.peer)) or "unknown"

    @cached_property
    def sent(self) -> dict[str, str]:
        """What else is known of the caller, by the name that the page gives it."""
        log = self.log
        known = {
            "Peer": log.peer,
            "x-forwarded-for": log.forwarded_for,
            "Request id": log.request_id,
        }
        known |= {"x-request-id": log.x_request_id, "traceparent": log.traceparent, **log.headers}
        return {name: text for name, text in known.items() if text}

    @cached_property
    def caller_text(self) -> str:
        """To search in."""
        return "\n".join([self.caller, *self.sent.values()]).lower()
