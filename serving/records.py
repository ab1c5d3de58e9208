"""What is known of a call, beside its message."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

Metadata = Sequence[tuple[str, str | bytes]]


@dataclass
class Call:
    peer: str
    metadata: Metadata
    deadline: float | None
    """On the monotonic clock."""
    trailing: Metadata = ()
    """The upstream's trailing metadata, to be passed on."""

    def header(self, name: str) -> str | None:
        return next((str(value) for key, value in self.metadata if key == name), None)

    def time_left(self) -> float | None:
        return None if self.deadline is None else max(self.deadline - time.monotonic(), 0)
