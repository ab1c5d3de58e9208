"""What the sidecar tells Prometheus."""

from collections.abc import Iterable

import numpy as np
from grpc import StatusCode
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from ..detector.result import Result
from .errors import CODES

UNKNOWN_MODEL = "(unknown)"
"""Stands for every name that is not served, so that clients cannot mint label values."""

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_ROWS = (1, 2, 4, 8, 16, 32, 64, 256, 1024)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._inputs = Counter(
            "nccr_inputs", "Well-formed rows, by verdict.", ["model", "verdict"], registry=registry
        )
        self._flagged = Counter(
            "nccr_flagged", "Flagged rows, by reason.", ["model", "reason"], registry=registry
        )
        self._requests = Counter(
            "nccr_requests", "ModelInfer calls, by status.", ["model", "code"], registry=registry
        )
        self._duration = Histogram(
            "nccr_request_duration_seconds",
            "Time spent on a ModelInfer call, with its wait in the queue.",
            ["model"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._batch_rows = Histogram(
            "nccr_batch_rows", "Rows run together.", ["model"], buckets=_ROWS, registry=registry
        )
        self._false_alarms = Gauge(
            "nccr_calibrated_false_alarm_ratio",
            "The share of clean rows that the bundle is calibrated to flag.",
            ["model"],
            registry=registry,
        )
        self._requests.labels(UNKNOWN_MODEL, StatusCode.NOT_FOUND.name)
        self._duration.labels(UNKNOWN_MODEL)

    def add_model(self, model: str, *, reasons: Iterable[str], fpr: float) -> None:
        """Publish every series at zero: `rate` cannot see a counter's first step otherwise."""
        for verdict in ("clean", "flagged", "unscored"):
            self._inputs.labels(model, verdict)
        for reason in reasons:
            self._flagged.labels(model, reason)
        for code in (StatusCode.OK, StatusCode.CANCELLED, StatusCode.INTERNAL, *CODES.values()):
            self._requests.labels(model, code.name)
        self._duration.labels(model)
        self._batch_rows.labels(model)
        self._false_alarms.labels(model).set(fpr)

    def count_request(self, model: str, code: StatusCode, seconds: float) -> None:
        self._requests.labels(model, code.name).inc()
        self._duration.labels(model).observe(seconds)

    def count_batch(self, model: str, rows: int) -> None:
        self._batch_rows.labels(model).observe(rows)

    def count_verdicts(self, model: str, result: Result) -> None:
        flagged = int(np.count_nonzero(result.flagged))
        self._inputs.labels(model, "clean").inc(len(result) - flagged)
        self._inputs.labels(model, "flagged").inc(flagged)
        for reason in result.reason[result.flagged].tolist():
            self._flagged.labels(model, reason).inc()

    def count_unscored(self, model: str, rows: int) -> None:
        self._inputs.labels(model, "unscored").inc(rows)
