"""A model's running totals, as Triton's statistics extension gives them."""

import time
from collections import defaultdict
from dataclasses import dataclass

from .messages import VERSION, Message, message_class


@dataclass
class _Total:
    count: int = 0
    seconds: float = 0

    def add(self, seconds: float, count: int = 1) -> None:
        self.count += count
        self.seconds += seconds

    def as_message(self) -> dict[str, int]:
        return {"count": self.count, "ns": round(self.seconds * 1e9)}


class Statistics:
    def __init__(self) -> None:
        self._totals = {name: _Total() for name in ("success", "fail", "queue", "compute_infer")}
        self._runs_by_rows: defaultdict[int, _Total] = defaultdict(_Total)
        self._rows = 0
        self._last = 0.0

    def count_request(self, rows: int, seconds: float) -> None:
        """`rows` is 0 for a request that got no answer."""
        self._totals["success" if rows else "fail"].add(seconds)
        self._rows += rows
        self._last = time.time()

    def count_run(self, *, rows: int, requests: int, waited: float, seconds: float) -> None:
        self._totals["queue"].add(waited, requests)
        self._totals["compute_infer"].add(seconds * requests, requests)
        self._runs_by_rows[rows].add(seconds)

    def as_message(self, name: str) -> Message:
        return message_class("ModelStatistics")(
            name=name,
            version=VERSION,
            last_inference=round(self._last * 1000),
            inference_count=self._rows,
            execution_count=sum(runs.count for runs in self._runs_by_rows.values()),
            inference_stats={key: total.as_message() for key, total in self._totals.items()},
            batch_stats=[
                {"batch_size": rows, "compute_infer": runs.as_message()}
                for rows, runs in sorted(self._runs_by_rows.items())
            ],
        )
