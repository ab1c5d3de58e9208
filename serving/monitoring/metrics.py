"""What the sidecar tells Prometheus. No label takes a value that a client chooses."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal, get_args

import numpy as np
from grpc import StatusCode
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from ...detector.result import Result

UNKNOWN_MODEL = "(unknown)"
"""Stands for every name that is not guarded, so that clients cannot mint label values."""

Cause = Literal[
    "overload", "deadline", "fault", "malformed", "disagreement", "cancelled", "sampled"
]
Unguarded = Literal["answered", "refused", "passed_through"]
Agreement = Literal["same", "different", "unknown"]

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_ROWS = (1, 2, 4, 8, 16, 32, 64, 256, 1024)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"nccr_{name}", meaning, ["model", *labels], registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(f"nccr_{name}", meaning, ["model", *labels], registry=registry)

        def histogram(name: str, meaning: str, buckets: tuple[float, ...]) -> Histogram:
            return Histogram(f"nccr_{name}", meaning, ["model"], buckets=buckets, registry=registry)

        self.inputs = counter("inputs", "Rows, by verdict.", "verdict")
        self.flagged = counter("flagged", "Flagged rows, by reason.", "reason")
        self.unscored = counter("unscored", "Rows that got no verdict, by cause.", "cause")
        self.distinct = counter("distinct_inputs", "Scored rows that were not seen lately.")
        self.distinct_flagged = counter("distinct_flagged", "Distinct flagged rows.", "reason")
        self.probing = counter("probing", "Distinct rows in a chain of near-duplicates.")
        self.piled = counter("piled", "Distinct atypical rows that pile onto one class.")
        self.piled_class = gauge("piled_class", "The class of the latest pile, or -1.")
        self.false_alarms = gauge(
            "calibrated_false_alarm_ratio", "The share of clean rows that the bundle should flag."
        )
        self.requests = counter("requests", "Inference requests, by status.", "code")
        self.duration = histogram(
            "request_duration_seconds", "Time spent on a request, with its waits.", _SECONDS
        )
        self.batch_rows = histogram("batch_rows", "Rows scored together.", _ROWS)
        self.second_passes = counter("second_passes", "Rows that were run again, nudged.")
        self.queued = gauge("queued_requests", "Requests that wait to be scored.")
        self.bundle = gauge("bundle_info", "The bundle in use, by its SHA-256.", "bundle")
        self.stale = gauge("bundle_stale", "1 while the bundle's file cannot be loaded.")
        self.reloads = counter("reloads", "Changes of the bundle's file, by outcome.", "outcome")
        self.on_gpu = gauge("on_gpu", "1 if the bundle runs on a GPU.")
        self.upstream_up = gauge("upstream_up", "1 if the upstream is ready for this model.")
        self.stale_credentials = gauge(
            "credentials_stale", "1 while a token or certificate file is unusable, or expired."
        )
        self.compared = counter("upstream_rows", "Rows set beside the local answer.", "agreement")
        self.quarantined = counter("quarantine_rows", "Rows sent to the quarantine.", "outcome")
        self.dropped_lines = Counter(
            "nccr_log_lines_dropped", "Log lines that could not be written.", registry=registry
        )
        self._unguarded = Counter(
            "nccr_unguarded_requests",
            "Requests for the upstream's models that no bundle guards.",
            ["outcome"],
            registry=registry,
        )
        for outcome in get_args(Unguarded):
            self._unguarded.labels(outcome)
        self.start_requests(UNKNOWN_MODEL)

    def start_requests(self, model: str) -> None:
        for code in StatusCode:
            self.requests.labels(model, code.name)
        self.duration.labels(model)

    def count_request(self, model: str, code: StatusCode, seconds: float) -> None:
        self.requests.labels(model, code.name).inc()
        self.duration.labels(model).observe(seconds)

    def count_unguarded(self, outcome: Unguarded) -> None:
        self._unguarded.labels(outcome).inc()


class ModelMetrics:
    """One model's series. All start at zero: `rate` cannot see a counter's first step otherwise."""

    def __init__(self, metrics: Metrics, model: str) -> None:
        self._all, self._model = metrics, model
        self._bundle: str | None = None

        def each(counter: Counter, *values: str) -> dict[str, Counter]:
            return {value: counter.labels(model, value) for value in values}

        self._inputs = each(metrics.inputs, "clean", "flagged", "unscored")
        self._unscored = each(metrics.unscored, *get_args(Cause))
        self._compared = each(metrics.compared, *get_args(Agreement))
        self._reloads = each(metrics.reloads, "loaded", "failed")
        self._quarantined = each(metrics.quarantined, "stored", "dropped")
        self._distinct = metrics.distinct.labels(model)
        self._probing = metrics.probing.labels(model)
        self._piled = metrics.piled.labels(model)
        self._batch_rows = metrics.batch_rows.labels(model)
        self._second_passes = metrics.second_passes.labels(model)
        metrics.piled_class.labels(model).set(-1)
        metrics.stale.labels(model)
        metrics.start_requests(model)

    def set_bundle(self, bundle: str, *, reasons: Iterable[str], fpr: float, gpu: bool) -> None:
        metrics, model = self._all, self._model
        for reason in sorted(reasons):
            metrics.flagged.labels(model, reason)
            metrics.distinct_flagged.labels(model, reason)
        if self._bundle:
            metrics.bundle.remove(model, self._bundle)
        self._bundle = bundle
        metrics.bundle.labels(model, bundle).set(1)
        metrics.false_alarms.labels(model).set(fpr)
        metrics.on_gpu.labels(model).set(gpu)

    def follow_queue(self, length: Callable[[], int]) -> None:
        self._all.queued.labels(self._model).set_function(length)

    def count_reload(self, *, loaded: bool) -> None:
        self._reloads["loaded" if loaded else "failed"].inc()
        self._all.stale.labels(self._model).set(not loaded)

    def count_batch(self, rows: int) -> None:
        self._batch_rows.observe(rows)

    def count_second_passes(self, rows: int) -> None:
        self._second_passes.inc(rows)

    def count_verdicts(self, result: Result) -> None:
        flagged = int(np.count_nonzero(result.flagged))
        self._inputs["clean"].inc(len(result) - flagged)
        if flagged:
            self._inputs["flagged"].inc(flagged)
            for reason in result.reason[result.flagged].tolist():
                self._all.flagged.labels(self._model, reason).inc()

    def count_unscored(self, rows: int, cause: Cause) -> None:
        self._inputs["unscored"].inc(rows)
        self._unscored[cause].inc(rows)

    def count_distinct(self, by_reason: Mapping[str, int], probing: int) -> None:
        """The reason of clean rows is empty."""
        for reason, rows in by_reason.items():
            self._distinct.inc(rows)
            if reason:
                self._all.distinct_flagged.labels(self._model, reason).inc(rows)
        if probing:
            self._probing.inc(probing)

    def count_piled(self, prediction: int) -> None:
        self._piled.inc()
        self._all.piled_class.labels(self._model).set(prediction)

    def count_compared(self, rows: int, agreement: Agreement) -> None:
        self._compared[agreement].inc(rows)

    def count_quarantined(self, *, stored: bool) -> None:
        self._quarantined["stored" if stored else "dropped"].inc()
