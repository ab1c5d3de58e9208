"""What the sidecar tells Prometheus. No label takes a value that a client chooses.

Every series starts at zero, since `rate` cannot see a counter's first step otherwise.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any, Literal, TypeVar, cast, get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from ...detector.detector import Detector, bundle_of, probe_of
from ...detector.range_gate import RangeGate
from ...detector.reasons import ADVERSARIAL, ATYPICAL
from ..errors import Status
from ..records import ScoredRow

UNKNOWN_MODEL = "(unknown)"
"""Stands for every name that is not guarded, so that clients cannot create label values."""

UnscoredCause = Literal[
    "overload", "deadline", "fault", "malformed", "disagreement", "cancelled", "sampled"
]

_REASONS = (ADVERSARIAL, ATYPICAL, RangeGate.reason)
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_ROWS = (1, 2, 4, 8, 16, 32, 64, 256, 1024)

_Metric = TypeVar("_Metric", Counter, Gauge, Histogram)


class Metrics:
    """The registry, with the series that do not belong to one guarded model."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._families: dict[str, object] = {}
        self.dropped_lines = self.family(
            Counter, "log_lines_dropped", "Log lines that could not be written."
        )
        self.upstream_up = self.family(
            Gauge, "upstream_up", "1 if the upstream is ready for this model.", "model"
        )
        meaning = "Requests for the upstream's models that no bundle guards."
        unguarded = self.family(Counter, "unguarded_requests", meaning, "outcome")
        self.unguarded = {o: unguarded.labels(o) for o in ("answered", "refused", "passed_through")}
        self._requests = self.family(
            Counter, "requests", "Inference requests, by status.", "model", "code"
        )
        meaning = "Time spent on a request, with its waits."
        self._duration = self.family(
            Histogram, "request_duration_seconds", meaning, "model", buckets=_SECONDS
        )
        self._by_model: dict[str, tuple[dict[Status, Counter], Histogram]] = {}
        self.start_requests(UNKNOWN_MODEL)

    def family(
        self, kind: type[_Metric], name: str, meaning: str, *labels: str, **options: Any
    ) -> _Metric:
        """The metric `nccr_NAME`. It is registered when it is first asked for."""
        if name not in self._families:
            options["registry"] = self.registry
            self._families[name] = kind(f"nccr_{name}", meaning, labels, **options)
        return cast(_Metric, self._families[name])

    def start_requests(self, model: str) -> None:
        counters = {status: self._requests.labels(model, status.name) for status in Status}
        self._by_model[model] = counters, self._duration.labels(model)

    def count_request(self, model: str, status: Status, seconds: float) -> None:
        counters, duration = self._by_model[model]
        counters[status].inc()
        duration.observe(seconds)

    def of_model(
        self, model: str, kind: type[_Metric], name: str, meaning: str, **options: Any
    ) -> _Metric:
        return self.family(kind, name, meaning, "model", **options).labels(model)

    def by_label(
        self, model: str, name: str, meaning: str, label: str, values: Iterable[str]
    ) -> dict[str, Counter]:
        family = self.family(Counter, name, meaning, "model", label)
        return {value: family.labels(model, value) for value in values}


class ModelMetrics:
    """The series of one guarded model. Those with a second label are dictionaries by its value."""

    def __init__(self, metrics: Metrics, model: str) -> None:
        one, each = partial(metrics.of_model, model), partial(metrics.by_label, model)
        self._model, self._bundle_id = model, ""
        metrics.start_requests(model)

        verdicts, causes = ("clean", "flagged", "unscored"), get_args(UnscoredCause)
        self._inputs = each("inputs", "Rows, by verdict.", "verdict", verdicts)
        self._unscored = each("unscored", "Rows that got no verdict, by cause.", "cause", causes)
        self._flagged = each("flagged", "Flagged rows, by reason.", "reason", _REASONS)
        agreements = ("same", "different", "unknown")
        self.compared = each(
            "upstream_rows", "Rows set beside the local answer.", "agreement", agreements
        )

        self.batch_rows = one(Histogram, "batch_rows", "Rows scored together.", buckets=_ROWS)
        self.second_passes = one(Counter, "second_passes", "Rows that were run again, nudged.")
        self.queued = one(Gauge, "queued_requests", "Requests that wait to be scored.")

        self._bundle = metrics.family(
            Gauge, "bundle_info", "The bundle in use, by its SHA-256.", "model", "bundle"
        )
        self._model_file = metrics.family(
            Gauge, "model_info", "The SHA-256 of the bundle's ONNX file.", "model", "sha256"
        )
        self._model_sha256: str | None = None
        meaning = "The share of clean rows that the bundle should flag."
        self._false_alarms = one(Gauge, "calibrated_false_alarm_ratio", meaning)
        self._on_gpu = one(Gauge, "on_gpu", "1 if the bundle runs on a GPU.")
        self._stale = one(Gauge, "bundle_stale", "1 while the bundle's file cannot be loaded.")
        self._reloads = each(
            "reloads", "Changes of the bundle's file, by outcome.", "outcome", ("loaded", "failed")
        )
        meaning = "1 while a token or certificate file is unusable, or expired."
        self.stale_credentials = one(Gauge, "credentials_stale", meaning)

    def show_bundle(self, bundle_id: str, detector: Detector) -> None:
        if self._bundle_id:
            self._bundle.remove(self._model, self._bundle_id)
        self._bundle_id = bundle_id
        self._bundle.labels(self._model, bundle_id).set(1)
        if self._model_sha256:
            self._model_file.remove(self._model, self._model_sha256)
        self._model_sha256 = bundle_of(detector).model_sha256
        if self._model_sha256:
            self._model_file.labels(self._model, self._model_sha256).set(1)
        self._false_alarms.set(detector.fpr)
        self._on_gpu.set(probe_of(detector).target.is_gpu)

    def count_reload(self, *, loaded: bool) -> None:
        self._stale.set(not loaded)
        self._reloads["loaded" if loaded else "failed"].inc()

    def count_verdicts(self, rows: Sequence[ScoredRow]) -> None:
        reasons = [row.reason for row in rows if row.reason]
        self._inputs["clean"].inc(len(rows) - len(reasons))
        for reason in reasons:
            self._inputs["flagged"].inc()
            self._flagged[reason].inc()

    def count_unscored(self, rows: int, cause: UnscoredCause) -> None:
        self._inputs["unscored"].inc(rows)
        self._unscored[cause].inc(rows)


class TrafficMetrics:
    """The series of one model's distinct rows, which are the evidence for the alerts."""

    def __init__(self, metrics: Metrics, model: str) -> None:
        one, each = partial(metrics.of_model, model), partial(metrics.by_label, model)
        self.distinct = one(Counter, "distinct_inputs", "Scored rows that were not seen lately.")
        self.flagged = each("distinct_flagged", "Distinct flagged rows.", "reason", _REASONS)
        self.near_duplicates = one(
            Counter, "near_duplicates", "Distinct rows in a chain of near-duplicates."
        )
        self.probing = one(Counter, "probing", "Distinct rows in a chain that is a search.")
        self.piled = one(Counter, "piled", "Distinct atypical rows that pile onto one class.")
        self.piled_class = one(Gauge, "piled_class", "The class of the latest pile, or -1.")
        self.piled_class.set(-1)
        self.sampled = each(
            "sample_rows", "Rows drawn for the kept sample.", "outcome", ("stored", "dropped")
        )
        self.quarantined = each(
            "quarantine_rows", "Rows sent to the quarantine.", "outcome", ("stored", "dropped")
        )
