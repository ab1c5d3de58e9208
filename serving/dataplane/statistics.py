"""A model's running totals, as Triton's statistics extension gives them."""

import time
from collections import Counter, defaultdict


class ModelStatistics:
    """How many requests and runs a model has had, and the nanoseconds that they took."""

    def __init__(self) -> None:
        self._totals = {
            key: Counter[str]() for key in ("success", "fail", "queue", "compute_infer")
        }
        self._runs_by_rows: defaultdict[int, Counter[str]] = defaultdict(Counter)
        self._rows = 0
        self._last_request = 0.0

    def count_request(self, rows: int, seconds: float) -> None:
        """`rows` is 0 for a request that got no answer."""
        _add(self._totals["success" if rows else "fail"], 1, seconds)
        self._rows += rows
        self._last_request = time.time()

    def count_run(self, *, rows: int, requests: int, waited: float, seconds: float) -> None:
        """`requests` is how many the run has completed, and `waited` the sum of their waits."""
        _add(self._totals["queue"], requests, waited)
        _add(self._totals["compute_infer"], requests, seconds * requests)
        _add(self._runs_by_rows[rows], 1, seconds)

    def describe(self) -> dict[str, object]:
        return {
            "last_inference": round(self._last_request * 1000),
            "inference_count": self._rows,
            "execution_count": sum(runs["count"] for runs in self._runs_by_rows.values()),
            "inference_stats": self._totals,
            "batch_stats": [
                {"batch_size": rows, "compute_infer": runs}
                for rows, runs in sorted(self._runs_by_rows.items())
            ],
        }


def _add(total: Counter[str], count: int, seconds: float) -> None:
    total["count"] += count
    total["ns"] += round(seconds * 1e9)
