"""A model's running totals, as Triton's statistics extension gives them."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable

_DURATIONS = ("success", "fail", "queue", "compute_infer")


class ModelStatistics:
    """How many requests and runs a model has had, and the seconds that they took.

    The keys of both counters are the names of `_DURATIONS`, and the numbers of rows in a run.
    """

    def __init__(self) -> None:
        self._counts: Counter[str | int] = Counter()
        self._seconds: defaultdict[str | int, float] = defaultdict(float)
        self._rows = 0
        self._last_request = 0.0

    @staticmethod
    def total(parts: Iterable["ModelStatistics"]) -> "ModelStatistics":
        whole = ModelStatistics()
        for part in parts:
            for key, seconds in part._seconds.items():
                whole._add(key, part._counts[key], seconds)
            whole._rows += part._rows
            whole._last_request = max(whole._last_request, part._last_request)
        return whole

    def count_request(self, rows: int, seconds: float) -> None:
        """`rows` is 0 for a request that got no answer."""
        self._add("success" if rows else "fail", 1, seconds)
        self._rows += rows
        self._last_request = time.time()

    def count_run(self, rows: int, requests: int, waited: float, seconds: float) -> None:
        """`requests` is how many the run has completed, and `waited` the sum of their waits."""
        self._add("queue", requests, max(waited, 0))
        self._add("compute_infer", requests, seconds * requests)
        self._add(rows, 1, seconds)

    def describe(self) -> dict[str, object]:
        def duration(key: str | int) -> dict[str, int]:
            return {"count": self._counts[key], "ns": round(self._seconds[key] * 1e9)}

        sizes = sorted(key for key in self._counts if isinstance(key, int))
        return {
            "last_inference": round(self._last_request * 1000),
            "inference_count": self._rows,
            "execution_count": sum(self._counts[rows] for rows in sizes),
            "inference_stats": {name: duration(name) for name in _DURATIONS},
            "batch_stats": [{"batch_size": n, "compute_infer": duration(n)} for n in sizes],
        }

    def _add(self, key: str | int, count: int, seconds: float) -> None:
        self._counts[key] += count
        self._seconds[key] += seconds
