"""See every verdict of one model: count the evidence for alerts, and record what is flagged."""

import time
from collections import OrderedDict
from datetime import UTC, datetime, timedelta
from functools import partial

from ...detector.heads.direction import DirectionHead
from ...detector.quarantined import SAMPLE_FOLDER, file_name
from ..limits import FOLLOWED_CHAINS, REMEMBERED_FLAGGED_ROWS, REMEMBERED_ROWS
from ..options import ServeOptions
from ..records import Observation, ScoredRow
from .class_concentration import ClassConcentration
from .log import Log, timestamp
from .metrics import TrafficMetrics
from .quarantine import Quarantine
from .query_attacks import QueryAttackDetector

_MAX_CLIENT_TEXT = 128
"""A log line holds at most this many characters of any text that the client chose."""
_RETRY_SECONDS = 3600
_LOGGED_HEADERS = {
    "forwarded_for": "x-forwarded-for",
    "traceparent": "traceparent",
    "x_request_id": "x-request-id",
}


class RecentRows:
    """The hashes of the last `capacity` distinct rows, to tell a retry from a new row."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._seen: OrderedDict[bytes, float] = OrderedDict()

    def is_new(self, sha256: bytes, now: float) -> bool:
        """Remember a row. One that has stayed away for an hour is new again."""
        before = self._seen.pop(sha256, None)
        self._seen[sha256] = now
        if len(self._seen) > self._capacity:
            self._seen.popitem(last=False)
        return before is None or now - before > _RETRY_SECONDS


class TrafficMonitor:
    """The observer of one model's scored rows. Only distinct rows are evidence for the alerts."""

    def __init__(
        self, model: str, classes: int, options: ServeOptions, metrics: TrafficMetrics, log: Log
    ) -> None:
        self._model, self._metrics, self._log = model, metrics, log
        self._named_headers = [name.lower() for name in options.log_header]
        self._queries = QueryAttackDetector(
            REMEMBERED_ROWS if options.probing else 1, FOLLOWED_CHAINS
        )
        self._concentration = ClassConcentration(classes)
        # Flagged rows are remembered apart, so that clean traffic cannot make a retry look new.
        self._recent_clean = RecentRows(REMEMBERED_ROWS)
        self._recent_flagged = RecentRows(REMEMBERED_FLAGGED_ROWS)
        self._quarantine = self._sample = None
        if options.quarantine:
            folder = partial(
                Quarantine,
                options.quarantine,
                model,
                max_bytes=options.quarantine_mib * 2**20,
                max_age=timedelta(hours=options.quarantine_hours),
            )
            self._quarantine = folder()
            self._sample = folder(subfolder=SAMPLE_FOLDER) if options.keep_sample else None

    def observe(self, seen: Observation) -> bool:
        """Returns whether any row is probing."""
        now, distinct, probes = time.monotonic(), 0, 0
        for place, row in enumerate(seen.rows):
            recent = self._recent_flagged if row.reason else self._recent_clean
            new, probing = recent.is_new(row.sha256, now), False
            if new:
                distinct += 1
                self._count_distinct(row)
                if place in seen.sampled:
                    self._keep_sampled(seen, place)
                if row.sketch:
                    near, probing = self._queries.add(row.sketch, row.lead, row.prediction, now)
                    probes += probing
                    if near:
                        self._metrics.near_duplicates.inc()
            if row.reason or probing:
                self._record(seen, place, new=new, probing=probing)
        if distinct:
            self._metrics.distinct.inc(distinct)
        if probes:
            self._metrics.probing.inc(probes)
        return probes > 0

    def close(self) -> None:
        for folder in filter(None, (self._quarantine, self._sample)):
            folder.close()

    def _keep_sampled(self, seen: Observation, place: int) -> None:
        """The record leaves the caller out, since a threshold has no need of that."""
        assert self._sample
        row, when = seen.rows[place], datetime.now(UTC)
        record = {"time": timestamp(when), "event": "sampled", "model": self._model}

        def report(problem: str | None) -> None:
            self._metrics.sampled["dropped" if problem else "stored"].inc()
            if problem:
                message = f"sampled rows are not being kept: {problem}"
                self._log.warn_throttled("sample", message, model=self._model)

        name = file_name(when, row.sha256.hex(), sampled=True)
        self._sample.offer(name, seen.inputs[place], record, report)

    def _count_distinct(self, row: ScoredRow) -> None:
        if not row.reason:
            self._concentration.add_clean(row.prediction)
            return
        self._metrics.flagged[row.reason].inc()
        if row.reason == DirectionHead.reason and self._concentration.add_atypical(row.prediction):
            self._metrics.piled.inc()
            self._metrics.piled_class.set(row.prediction)

    def _record(self, seen: Observation, place: int, *, new: bool, probing: bool) -> None:
        def header(name: str) -> str:
            # An HTTP header need not be UTF-8, and a log line must.
            return seen.caller.header(name)[:_MAX_CLIENT_TEXT].encode(errors="replace").decode()

        row, action, when = seen.rows[place], seen.action, datetime.now(UTC)
        # A row that is only probing is answered, unless another row gets its request refused.
        if not row.reason and action != "unanswered":
            is_refused = action == "refused" and any(other.reason for other in seen.rows)
            action = "refused" if is_refused else "answered"
        record = {
            "time": timestamp(when),
            "event": "flagged" if row.reason else "probing",
            "model": self._model,
            "bundle": row.bundle,
            "request_id": seen.request_id[:_MAX_CLIENT_TEXT],
            "peer": seen.caller.peer,
            **{key: header(name) for key, name in _LOGGED_HEADERS.items()},
            "headers": {name: header(name) for name in self._named_headers},
            "row": place,
            "sha256": row.sha256.hex(),
            "prediction": row.prediction,
            "second_opinion": row.second_opinion if row.second_opinion >= 0 else None,
            "reason": row.reason,
            "columns": row.columns,
            "p_value": row.p_value,
            "probing": probing,
            "repeat": not new,
            "action": action,
            "quarantine": None,
        }
        if not (row.reason and new and self._quarantine):
            self._log.findings.write(record)
            return
        name = file_name(when, row.sha256.hex())
        with_file = record | {"quarantine": name}

        def report(problem: str | None) -> None:
            self._log.findings.write(record if problem else with_file)
            self._metrics.quarantined["dropped" if problem else "stored"].inc()
            if problem:
                message = f"flagged rows are not being kept: {problem}"
                self._log.warn_throttled("quarantine", message, model=self._model)

        self._quarantine.offer(name, seen.inputs[place], with_file, report)
