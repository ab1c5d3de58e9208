"""Sees every verdict of one model: counts the evidence for alerts, and records what is flagged."""

import hashlib
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import numpy as np

from ...detector.batch import Batch
from ...detector.heads.profile import ProfileHead
from ...detector.probe.model_spec import ModelSpec
from ...detector.quarantined import file_name
from ...detector.result import Result
from ..limits import REMEMBERED_FLAGGED_ROWS, REMEMBERED_ROWS
from ..records import Call
from .class_concentration import Pile
from .fingerprints import Fingerprinter, near_bits
from .log import Lines, timestamp
from .metrics import ModelMetrics
from .quarantine import Quarantine
from .query_attacks import Probing
from .recent import Recent

Action = Literal["answered", "refused", "masked", "unanswered"]

_MAX_TEXT = 128
"""Of what a client chooses, in a log line."""


class Mark(NamedTuple):
    sha256: bytes
    fingerprint: int | None
    bundle: str
    """The one that judged the row. A reload can fall between two slices of a long request."""


@dataclass(frozen=True)
class Scored:
    """A request's verdict, with a mark for each row."""

    result: Result
    marks: Sequence[Mark]


@dataclass(frozen=True)
class Inquiry:
    """A request's rows, and who sent them."""

    batch: Batch
    request_id: str
    call: Call


class Witness:
    def __init__(
        self,
        model: str,
        model_spec: ModelSpec,
        *,
        probing: bool,
        metrics: ModelMetrics,
        lines: Lines,
        quarantine: Quarantine | None,
    ) -> None:
        self._model, self._guarded = model, model_spec.input.name
        self._metrics, self._lines, self._quarantine = metrics, lines, quarantine
        self._fingerprinter = Fingerprinter(np.random.default_rng()) if probing else None
        self._probing = Probing(REMEMBERED_ROWS if probing else 1)
        self._pile = Pile(model_spec.classes)
        # Apart, so that clean traffic cannot make a flagged retry look new.
        self._recent = {False: Recent(REMEMBERED_ROWS), True: Recent(REMEMBERED_FLAGGED_ROWS)}

    def mark(self, batch: Batch, bundle: str) -> list[Mark]:
        """The part that takes time and keeps no state, for the model's thread."""
        digests = [hashlib.sha256(row.tobytes()).digest() for row in batch.x]
        prints = self._fingerprinter(batch.x) if self._fingerprinter else [None] * len(batch)
        return [Mark(*pair, bundle) for pair in zip(digests, prints, strict=True)]

    def observe(self, inquiry: Inquiry, scored: Scored, action: Action) -> bool:
        """`action` is what befell the flagged rows. Returns whether any row is probing."""
        now, result = time.monotonic(), scored.result
        distinct: Counter[str] = Counter()
        probes, near = 0, near_bits(inquiry.batch.x[0].size)
        for row, ((digest, fingerprint, _), reason, prediction) in enumerate(
            zip(scored.marks, result.reason.tolist(), result.prediction.tolist(), strict=True)
        ):
            new = self._recent[bool(reason)].is_new(digest, now)
            probing = new and fingerprint is not None and self._probing.sees(fingerprint, now, near)
            probes += probing
            if new:
                distinct[reason] += 1
                self._add_to_pile(reason, prediction)
            if reason or probing:
                self._record(inquiry, scored, row, action, new=new, probing=probing)
        self._metrics.count_distinct(distinct, probes)
        return probes > 0

    def _add_to_pile(self, reason: str, prediction: int) -> None:
        if not reason:
            self._pile.add_clean(prediction)
        elif reason == ProfileHead.reason and self._pile.piles(prediction):
            self._metrics.count_piled(prediction)

    def _record(
        self,
        inquiry: Inquiry,
        scored: Scored,
        row: int,
        action: Action,
        *,
        new: bool,
        probing: bool,
    ) -> None:
        result, call, when = scored.result, inquiry.call, datetime.now(UTC)
        flagged, sha256 = bool(result.flagged[row]), scored.marks[row].sha256.hex()
        kept = file_name(when, sha256) if flagged and new and self._quarantine else None
        if not flagged and action != "unanswered":
            action = "refused" if action == "refused" and result.flagged.any() else "answered"
        record = {
            "time": timestamp(when),
            "event": "flagged" if flagged else "probing",
            "model": self._model,
            "bundle": scored.marks[row].bundle,
            "request_id": inquiry.request_id[:_MAX_TEXT],
            "peer": call.peer,
            "forwarded_for": (call.header("x-forwarded-for") or "")[:_MAX_TEXT],
            "row": row,
            "sha256": sha256,
            "prediction": int(result.prediction[row]),
            "reason": str(result.reason[row]),
            "p_value": float(result.p_value[row]),
            "probing": probing,
            "repeat": not new,
            "action": action,
            "quarantine": kept,
        }
        if not (kept and self._quarantine):
            self._lines.write(record)
            return

        def log(stored: bool) -> None:
            self._lines.write(record if stored else record | {"quarantine": None})

        one = inquiry.batch[row : row + 1]
        self._quarantine.offer(kept, {self._guarded: one.x, **one.others}, record, log)
