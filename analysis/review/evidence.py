"""Run a flagged row through the detector again, to show why it was flagged."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ...detector.batch import Batch
from ...detector.detector import Detector, bundle_of, probe_of
from ...detector.probe.statistics import LayerStatistics
from ...detector.range_gate import RangeGate
from ...detector.tensors import Array
from .displays.base import COVER_GRID, Drawn

SIGNALS = {
    "attack": "It resembles the attacks that fit made",
    "columns": "Its values resemble the attacks that fit made",
    "pattern": "Its columns do not go together as they usually do",
    "margin": "The model is unusually unsure",
    "novelty": "Its neurons respond as those of no clean row do",
    "profile": "Its neurons are unlike those of its class",
    "opinion": "The second opinion's answer differs from the model's",
    RangeGate.name: "Its values lie far outside the fitted range",
}
_TOP_CLASSES, _ROWS_PER_RUN = 3, 8
_HIGHEST_SCORE = 1e6

Answer = list[tuple[int, float]]
"""The likeliest classes, each with its softmax of the logits."""


class Evidence(NamedTuple):
    """What the detector sees in one row."""

    signal: str
    """The head with the highest score, or the range gate."""
    score: float
    threshold: float
    heads: dict[str, float]
    answer: Answer
    nudged: Answer
    """Empty where the perturbed copy does not run as far as the logits."""
    opinion: Answer


def evidence_of(detector: Detector, row: Batch) -> Evidence:
    bundle, seen = bundle_of(detector), probe_of(detector).read(row)
    scorer, (score, signal) = bundle.scorer, bundle.scorer.score(seen)
    by_head = scorer.scores(seen.symbols()).by_head.numpy()[0]
    is_whole = seen.change.shape[1] == seen.activation.shape[1]
    return Evidence(
        signal=str(signal[0]),
        score=float(score[0]),
        threshold=bundle.calibration.threshold(int(seen.logits.argmax())),
        heads={each.name: float(own) for each, own in zip(scorer.heads, by_head, strict=True)},
        answer=_likeliest(seen.logits[0]),
        nudged=_likeliest(seen.noisy_logits[0]) if is_whole else [],
        opinion=_likeliest(seen.opinion[0]) if seen.opinion.size else [],
    )


def evidence_maps(detector: Detector, display: Drawn, row: Batch) -> dict[str, Array]:
    """How far covering each cell of the `COVER_GRID` undoes the `flag`, and the model's `answer`.

    0 is not at all, and 1 is that the score falls to the threshold, or that another class wins.
    """
    bundle, probe = bundle_of(detector), probe_of(detector)
    places, covered = zip(*display.covered(row.x[0]), strict=True)
    rows = row[np.zeros(1 + len(covered), int)].holding(np.stack([row.x[0], *covered]))
    starts = range(0, len(rows), _ROWS_PER_RUN)
    seen = LayerStatistics.join([probe.read(rows[at : at + _ROWS_PER_RUN]) for at in starts])
    answer = int(seen.logits[0].argmax())
    scores = bundle.scorer.scored(seen)
    leads = {
        "flag": bundle.calibration.comparable(scores) - bundle.calibration.threshold(),
        "answer": seen.logits[:, answer] - np.delete(seen.logits, answer, axis=1).max(axis=1),
    }
    maps = {}
    for name, lead in leads.items():
        lead = np.nan_to_num(lead, nan=_HIGHEST_SCORE, posinf=_HIGHEST_SCORE)
        falls = np.maximum(lead[0] - lead[1:], 0)
        total, windows = np.zeros((2, COVER_GRID, COVER_GRID))
        for place, fall in zip(places, falls, strict=True):
            total[place] += fall
            windows[place] += 1
        # Where a window does far more than undo it, the others are shown beside that one.
        maps[name] = total / windows / max(lead[0], (total / windows).max(), 1e-6)
    return maps


def _likeliest(logits: Array) -> Answer:
    chances = softmax(np.nan_to_num(logits.astype(float)))
    return [(int(i), float(chances[i])) for i in np.argsort(-chances, kind="stable")[:_TOP_CLASSES]]
