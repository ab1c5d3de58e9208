"""See every verdict of one model: count the evidence for alerts, and record what is flagged."""

import hashlib
import time
from collections import Counter, OrderedDict
from datetime import UTC, datetime, timedelta
from typing import Literal

import numpy as np

from ...detector.batch import Batch
from ...detector.heads.direction import DirectionHead
from ...detector.probe.model_spec import ModelSpec
from ...detector.quarantined import file_name
from ..limits import REMEMBERED_FLAGGED_ROWS, REMEMBERED_ROWS
from ..options import ServeOptions
from ..records import RowIdentity, ScoredRows, ScoringRequest
from .class_concentration import ClassConcentration
from .log import Log, timestamp
from .metrics import ModelMetrics
from .quarantine import Quarantine
from .query_attacks import Fingerprinter, QueryAttackDetector, near_bits

Action = Literal["answered", "refused", "masked", "unanswered"]
"""What happened to a row, as the log says it."""

_MAX_CLIENT_TEXT = 128
"""A log line holds at most this many characters of any text that the client chose."""
_RETRY_SECONDS = 3600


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
        self, model: str, spec: ModelSpec, options: ServeOptions, metrics: ModelMetrics, log: Log
    ) -> None:
        self._model, self._input_name = model, spec.input.name
        self._metrics, self._log = metrics, log
        self._fingerprinter = Fingerprinter(np.random.default_rng()) if options.probing else None
        self._queries = QueryAttackDetector(REMEMBERED_ROWS if options.probing else 1)
        self._concentration = ClassConcentration(spec.classes)
        # Flagged rows are remembered apart, so that clean traffic cannot make a retry look new.
        self._recent_clean = RecentRows(REMEMBERED_ROWS)
        self._recent_flagged = RecentRows(REMEMBERED_FLAGGED_ROWS)
        self._quarantine = None
        if options.quarantine:
            self._quarantine = Quarantine(
                options.quarantine,
                model,
                max_bytes=options.quarantine_mib * 2**20,
                max_age=timedelta(hours=options.quarantine_hours),
            )

    def identify(self, batch: Batch, bundle: str) -> list[RowIdentity]:
        """Hash and fingerprint each row. This keeps no state, and runs on the model's thread."""
        digests = [hashlib.sha256(row.tobytes()).digest() for row in batch.x]
        prints = self._fingerprinter(batch.x) if self._fingerprinter else [None] * len(batch)
        return [RowIdentity(*pair, bundle) for pair in zip(digests, prints, strict=True)]

    def observe(self, request: ScoringRequest, scored: ScoredRows, action: Action) -> bool:
        """`action` is what happened to the flagged rows. Returns whether any row is probing."""
        now, result = time.monotonic(), scored.result
        reasons, predictions = result.reason.tolist(), result.prediction.tolist()
        distinct: Counter[str] = Counter()
        probes, near = 0, near_bits(request.batch.x[0].size)
        for row, (sha256, fingerprint, _) in enumerate(scored.identities):
            reason = reasons[row]
            new = (self._recent_flagged if reason else self._recent_clean).is_new(sha256, now)
            probing = new and fingerprint is not None and self._queries.add(fingerprint, now, near)
            probes += probing
            if new:
                distinct[reason] += 1
                self._track_concentration(reason, predictions[row])
            if reason or probing:
                self._record(request, scored, row, action, new=new, probing=probing)
        for reason, rows in distinct.items():
            self._metrics.count_distinct(reason, rows)
        if probes:
            self._metrics.probing.inc(probes)
        return probes > 0

    def close(self) -> None:
        if self._quarantine:
            self._quarantine.close()

    def _track_concentration(self, reason: str, prediction: int) -> None:
        if not reason:
            self._concentration.add_clean(prediction)
        elif reason == DirectionHead.reason and self._concentration.add_atypical(prediction):
            self._metrics.piled.inc()
            self._metrics.piled_class.set(prediction)

    def _record(
        self,
        request: ScoringRequest,
        scored: ScoredRows,
        row: int,
        action: Action,
        *,
        new: bool,
        probing: bool,
    ) -> None:
        result, identity, when = scored.result, scored.identities[row], datetime.now(UTC)
        flagged, sha256 = bool(result.flagged[row]), identity.sha256.hex()
        # A row that is only probing is answered, unless another row gets its request refused.
        if not flagged and action != "unanswered":
            action = "refused" if action == "refused" and result.flagged.any() else "answered"
        record = {
            "time": timestamp(when),
            "event": "flagged" if flagged else "probing",
            "model": self._model,
            "bundle": identity.bundle,
            "request_id": request.request_id[:_MAX_CLIENT_TEXT],
            "peer": request.caller.peer,
            "forwarded_for": request.caller.header("x-forwarded-for")[:_MAX_CLIENT_TEXT],
            "row": row,
            "sha256": sha256,
            "prediction": int(result.prediction[row]),
            "second_opinion": second if (second := int(result.second_opinion[row])) >= 0 else None,
            "reason": str(result.reason[row]),
            "p_value": float(result.p_value[row]),
            "probing": probing,
            "repeat": not new,
            "action": action,
            "quarantine": None,
        }
        if not (flagged and new and self._quarantine):
            self._log.findings.write(record)
            return
        name, one = file_name(when, sha256), request.batch[row : row + 1]
        with_file = record | {"quarantine": name}

        def report(problem: str | None) -> None:
            self._log.findings.write(record if problem else with_file)
            self._metrics.quarantined["dropped" if problem else "stored"].inc()
            if problem:
                message = f"flagged rows are not being kept: {problem}"
                self._log.warn_throttled("quarantine", message, model=self._model)

        self._quarantine.offer(name, {self._input_name: one.x, **one.others}, with_file, report)
